"""gpuvoltex train and gpuvoltex evaluate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import (
    Describing,
    Overwrite,
    Patches,
    Reading,
    Running,
    option_in,
    output_option,
)
from gpuvoltex.core.cautions import counted
from gpuvoltex.core.errors import OutputError

MIN_ICC = 0.75
_learning = option_in("Learning")
TrainingSource = Annotated[
    Path,
    typer.Argument(
        help="A folder for each class, a manifest, a table from extract, or a painted scan.",
        exists=True,
    ),
]


@dataclass
class Learning:
    classifier: Annotated[
        str | None,
        _learning(
            "svm, logistic, knn or rf; or lasso for a numeric target. Default svm or lasso, as"
            " suits the target.",
            "--classifier",
            "-c",
        ),
    ] = None
    engine: Annotated[str, _learning("sklearn (the default) or cuml.")] = "sklearn"
    target: Annotated[str, _learning("The column of classes, or of numbers. Default label.")] = (
        "label"
    )
    group: Annotated[
        str | None,
        _learning(
            "The column whose groups no split divides, or none. Default whatever identifies the"
            " patient."
        ),
    ] = None
    features: Annotated[
        str | None,
        _learning("The columns of a table to use, as age,glcm_*. Default all of gpuvoltex's."),
    ] = None
    clinical: Annotated[
        str | None, _learning("Further columns to learn from, as age,sex. Words are categories.")
    ] = None
    robust: Annotated[
        Path | None,
        _learning("A table from robustness. Only its robust features are used.", exists=True),
    ] = None
    min_icc: Annotated[
        float,
        _learning(
            "With --robust, a feature is kept if the 95% interval of its ICC lies above this."
            f" Default {MIN_ICC}."
        ),
    ] = MIN_ICC
    novelty: Annotated[
        bool, _learning('Answer "other" for a scan of no known class.', "--novelty", "--open-set")
    ] = False
    seed: Annotated[int, _learning("The seed of all random choices. Default 0.", min=0)] = 0


def train(
    source: TrainingSource,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    learning: Learning,
    running: Running,
    output: Annotated[Path, output_option("The model file.")] = Path("model.gvx"),
    score: Annotated[
        bool, typer.Option("--evaluate/--no-evaluate", help="Score it on held-out samples first.")
    ] = True,
    overwrite: Overwrite = False,
) -> None:
    """Evaluate a model on labelled volumes, train it on them all, and save it."""
    from gpuvoltex.cli.training_data import training_data
    from gpuvoltex.core.files import check_writable
    from gpuvoltex.learn import blocks
    from gpuvoltex.learn.evaluation import Splitting, evaluate_examples
    from gpuvoltex.learn.model_files import is_model, save

    check_writable(output)
    if output.exists() and not overwrite:
        holds = "holds a model already" if is_model(output) else "is not a gpuvoltex model"
        raise OutputError(f"{output} {holds}; choose another output, or use --overwrite")
    data = training_data(source, describing, patches, reading, learning, running)
    if score:
        splitting = Splitting(random_state=learning.seed)
        try:
            print(evaluate_examples(data.model, data.examples, splitting, not running.quiet))
        except blocks.NoSplit as error:
            say(f"warning: the model is not validated: {error}")
    fitted = data.examples.fit(data.model)
    save(data.completed(fitted), output)
    learned = (
        f"{len(fitted.classes_)} classes" if hasattr(fitted, "classes_") else "a numeric target"
    )
    say(f"{output}: {learned}, from {counted(len(data.examples.names), 'sample')}")


def evaluate(
    source: TrainingSource,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    learning: Learning,
    running: Running,
    repeats: Annotated[
        int, typer.Option(help="The number of random splits, when there are no groups.", min=1)
    ] = 10,
    test_size: Annotated[
        float, typer.Option(help="The share of the samples that each random split holds out.")
    ] = 0.25,
    folds: Annotated[int | None, typer.Option(help="Use this many folds instead.", min=2)] = None,
    output: Annotated[
        Path | None,
        output_option("A folder for report.html and the tables."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on held-out samples, and write a report with its pictures and methods."""
    from gpuvoltex.cli.results import Results, write_frame
    from gpuvoltex.cli.training_data import training_data
    from gpuvoltex.learn.evaluation import Splitting, evaluate_examples

    names = "report.html", "metrics.csv", "predictions.csv", "confusion.csv", "confusion.png"
    files = [output / name for name in names] if output else []
    results = output and Results(files, output / "evaluation.json", [str(source)], overwrite)
    data = training_data(source, describing, patches, reading, learning, running)
    splitting = Splitting(folds, repeats, test_size, learning.seed)
    found = evaluate_examples(data.model, data.examples, splitting, not running.quiet)
    print(found if found.is_numeric else f"{found}\n\n{found.confusion.to_string()}")
    if not results:
        return
    samples = [data.examples.names[n] for n in found.predictions["sample"]]
    found.write_report(files[0])
    write_frame(found.summary.reset_index(names="metric"), files[1])
    write_frame(found.predictions.assign(sample=samples), files[2])
    if found.is_numeric:
        for stale in files[3:]:
            stale.unlink(missing_ok=True)
    else:
        write_frame(found.confusion.reset_index(names="true label"), files[3])
        found.plot_confusion(files[4])
    results.record()
