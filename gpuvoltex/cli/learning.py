"""gpuvoltex train and gpuvoltex evaluate."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from gpuvoltex.cli.messages import counted, say
from gpuvoltex.cli.options import Describing, Patches, Reading, Running, option_in

if TYPE_CHECKING:
    from gpuvoltex.learn.examples import Examples

_learning = option_in("Learning")
Source = Annotated[
    Path,
    typer.Argument(
        help="A folder for each class, a manifest, a table from extract, or a painted scan.",
        exists=True,
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output, whatever it holds.")
]


@dataclass
class Learning:
    classifier: Annotated[str, _learning("svm (the default), knn or rf.", "--classifier", "-c")] = (
        "svm"
    )
    engine: Annotated[str, _learning("sklearn (the default) or cuml.")] = "sklearn"
    target: Annotated[str, _learning("The column of classes. Default label.")] = "label"
    group: Annotated[
        str | None, _learning("The column that no split divides. Default subject or group.")
    ] = None
    novelty: Annotated[
        bool, _learning('Answer "other" for a scan of no known class.', "--novelty", "--open-set")
    ] = False
    seed: Annotated[int, _learning("Of all random choices. Default 0.", min=0)] = 0


class _Lesson(NamedTuple):
    examples: "Examples"
    model: Any
    """Takes the examples' samples."""
    descriptor: Any
    """What made those samples from volumes, if that is known and not part of the model."""
    patches: tuple[Any, ...]
    """Their size and step, or None."""


def _lesson(
    source: Path,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    learning: Learning,
    running: Running,
) -> _Lesson:
    from sklearn.pipeline import make_pipeline

    import gpuvoltex as gv
    from gpuvoltex.cli import sources
    from gpuvoltex.core.labels import encoded
    from gpuvoltex.descriptors.catalogue import DESCRIPTORS, descriptor_from
    from gpuvoltex.learn.examples import from_file

    model: Any = gv.classifier(learning.classifier, learning.engine, random_state=learning.seed)
    settings = vars(describing.recipe(running))
    descriptor = DESCRIPTORS[describing.descriptor](**settings)
    sizes = patches.sizes()
    if examples := from_file(source):
        if (describing, patches, reading) != (Describing(), Patches(), Reading()):
            raise ValueError(
                f"{source} holds features already, so options that make them do not apply"
            )
        descriptor = examples.provenance and descriptor_from(examples.provenance)
        if descriptor and not descriptor.makes(list(examples.samples)):
            descriptor = None  # Some columns were dropped since.
        if descriptor and examples.provenance:
            sizes = examples.provenance["settings"].get("patch"), None
        if sizes[0] and sources.is_masked(examples):
            say(
                "These patches were cut to their masks, so the model takes only such tables. To"
                " segment, train on the painted scan itself, with --patch."
            )
            descriptor, sizes = None, (None, None)
    elif any(sizes):
        scans = sources.painted_or_labelled(
            sources.labelled_cohort(source, reading), learning.target, learning.group
        )
        if descriptor.learns:
            descriptor.set_params(random_state=learning.seed)
        segmenter = gv.Segmenter(
            make_pipeline(descriptor, model), *sizes, random_state=learning.seed
        )
        model, examples = segmenter.lesson(scans.samples, scans.labels, scans.groups)
        descriptor = None
    else:
        cohort = sources.labelled_cohort(source, reading)
        if reading.mask and len(cohort.jobs) == 1:
            raise ValueError("one scan has classes to learn only in patches: add --patch")
        examples = sources.unread(cohort).labelled(learning.target, learning.group)
        encoded(examples.labels, len(cohort.jobs), examples.names)  # Refuse before the long part.
        if not descriptor.learns:
            examples = sources.described(cohort, descriptor, not running.quiet)
    if hasattr(examples.samples, "columns"):
        sources.complete(examples)
        examples = examples.labelled(learning.target, learning.group)
    if descriptor and descriptor.learns:
        descriptor.set_params(random_state=learning.seed)
        model, descriptor = make_pipeline(descriptor, model), None
    if examples.grouped_by:
        say(f'Splits keep each "{examples.grouped_by}" on one side.')
    return _Lesson(
        examples,
        gv.OpenSetClassifier(model, random_state=learning.seed) if learning.novelty else model,
        descriptor,
        sizes,
    )


def train(
    source: Source,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    learning: Learning,
    running: Running,
    output: Annotated[Path, typer.Option("--output", "--out", "-o", help="The model file.")] = Path(
        "model.gvx"
    ),
    score: Annotated[
        bool, typer.Option("--evaluate/--no-evaluate", help="Score it on held-out samples first.")
    ] = True,
    overwrite: Overwrite = False,
) -> None:
    """Evaluate a model on labelled volumes, train it on them all, and save it."""
    import numpy as np
    from sklearn.pipeline import make_pipeline

    from gpuvoltex.core.labels import checked_column, encoded
    from gpuvoltex.learn import blocks
    from gpuvoltex.learn.evaluation import Splitting, evaluate_examples
    from gpuvoltex.learn.model_files import is_model, save
    from gpuvoltex.learn.segmentation import Segmenter
    from gpuvoltex.learn.splits import fit_in_groups

    if output.exists() and not overwrite and not is_model(output):
        raise ValueError(
            f"{output} is not a gpuvoltex model; choose another output, or use --overwrite"
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    examples, model, descriptor, sizes = _lesson(
        source, describing, patches, reading, learning, running
    )
    count = len(examples.samples)
    classes, labels = encoded(examples.labels, count, examples.names)
    groups = (
        None
        if examples.groups is None
        else checked_column(examples.groups, count, "group", examples.names)
    )
    if score:
        splitting = Splitting(random_state=learning.seed)
        try:
            print(evaluate_examples(model, examples, splitting, not running.quiet))
        except blocks.NoSplit as error:
            say(f"warning: the model is not validated: {error}")
    if examples.places is not None:
        groups, _ = blocks.groups_of(examples.places, labels, groups)
    # Behind a descriptor the features come as a bare array, so only a model with none keeps names.
    samples = np.asarray(examples.samples) if descriptor else examples.samples
    model = fit_in_groups(model, samples, classes[labels], groups)
    model = make_pipeline(descriptor, model) if descriptor else model
    patch, step = sizes
    save(Segmenter.around(model, patch, step, examples.samples) if patch else model, output)
    say(f"{output}: {len(classes)} classes, from {counted(count, 'sample')}")


def evaluate(
    source: Source,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    learning: Learning,
    running: Running,
    repeats: Annotated[
        int, typer.Option(help="Stratified splits, when there are no groups.", min=1)
    ] = 10,
    test_size: Annotated[
        float, typer.Option(help="The share that each of those holds out.")
    ] = 0.25,
    folds: Annotated[int | None, typer.Option(help="This many folds instead.", min=2)] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "--out", "-o", help="A folder for the tables and the picture."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on held-out samples: accuracy, precision, recall, AUC and confusion."""
    from gpuvoltex.cli.results import check_free, write_frame
    from gpuvoltex.learn.evaluation import Splitting, evaluate_examples

    markers = {
        "metrics.csv": "pooled",
        "predictions.csv": "predicted",
        "confusion.csv": "true label",
    }
    for name, marker in markers.items() if output and not overwrite else ():
        check_free(Path(output or "") / name, marker)
    examples, model, *_ = _lesson(source, describing, patches, reading, learning, running)
    found = evaluate_examples(
        model, examples, Splitting(folds, repeats, test_size, learning.seed), not running.quiet
    )
    print(f"{found}\n\n{found.confusion.to_string()}")
    if output:
        predictions = found.predictions.assign(
            sample=[examples.names[n] for n in found.predictions["sample"]]
        )
        write_frame(found.summary.reset_index(names="metric"), output / "metrics.csv")
        write_frame(predictions, output / "predictions.csv")
        write_frame(found.confusion.reset_index(names="true label"), output / "confusion.csv")
        found.plot_confusion(output / "confusion.png")
