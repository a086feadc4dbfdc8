"""gpuvoltex predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuvoltex.cli.learning import Overwrite
from gpuvoltex.cli.messages import FAILED, say
from gpuvoltex.cli.options import Patches, Reading, Running

if TYPE_CHECKING:
    from gpuvoltex.learn.examples import Examples

_ANSWER = "predicted"


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="From train.", exists=True, dir_okay=False)
    ],
    sources: Annotated[
        list[str], typer.Argument(help="Volumes, folders and manifests, or one table from extract.")
    ],
    patches: Patches,
    reading: Reading,
    running: Running,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "--out",
            "-o",
            help="A .csv file (default stdout); for patches, a volume or a folder.",
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Label volumes with a saved model, or with patches write a volume of classes for each."""
    from gpuvoltex.batch.jobs import cohort_of
    from gpuvoltex.cli.segment import segment
    from gpuvoltex.learn.examples import from_file
    from gpuvoltex.learn.model_files import load
    from gpuvoltex.learn.segmentation import Segmenter, patch_model

    model = load(model_file)
    if not hasattr(model, "predict"):
        raise ValueError(f"{model_file} holds no classifier; use it with extract --model")
    table = from_file(Path(sources[0])) if len(sources) == 1 else None
    if table and patches != Patches():
        raise ValueError(f"{sources[0]} holds features already, so --patch and --step do not apply")
    if table or (patches == Patches() and not isinstance(model, Segmenter)):
        _label(patch_model(model), table or sources, reading, running, output, overwrite)
        return
    patch, step = patches.sizes()
    if not isinstance(model, Segmenter):
        model = Segmenter.around(model, patch)
    elif patch and Segmenter(None, patch).patching().size != model.patching().size:
        raise ValueError(
            f"the model learned patches of {model.patch}, so --patch cannot be {patch}"
        )
    model.step = step or model.step
    segment(model, cohort_of(sources, reading.keywords()), running, output, overwrite)


def _label(
    model: Any,
    source: "Examples | list[str]",
    reading: Reading,
    running: Running,
    output: Path | None,
    overwrite: bool,
) -> None:
    import numpy as np
    import pandas

    from gpuvoltex.batch.table import OWN_COLUMNS
    from gpuvoltex.cli.results import check_free, write_frame
    from gpuvoltex.learn.classifiers import class_scores
    from gpuvoltex.learn.lookups import descriptors_in, given_rows

    if output and not overwrite:
        check_free(output, _ANSWER)
    descriptors = descriptors_in(model)
    parts = _features(source, descriptors, reading, running)
    facts = {
        n: c
        for n, c in parts[0].columns.items()
        if n in ("mask_label", "extraction_status") or n not in OWN_COLUMNS
    }
    answers = [_ANSWER, *(f"score_{name}" for name in model.classes_)]
    if clashes := [name for name in answers if name in facts]:
        raise ValueError(f'the result has its own column "{clashes[0]}"; rename it in the source')
    usable = np.all([np.isfinite(part.samples).all(axis=1) for part in parts], axis=0)
    table = pandas.DataFrame(facts, dtype=object).reindex(columns=[*facts, *answers]).astype(object)

    if usable.any():
        samples: Any = parts[0].samples[usable]
        if descriptors:
            model, samples = given_rows(model, [part.samples[usable].to_numpy() for part in parts])
        table.loc[usable, _ANSWER] = model.predict(samples)
        table.loc[usable, answers[1:]] = class_scores(model, samples)
    write_frame(table, output)
    for row in np.flatnonzero(~usable).tolist():
        status = facts["extraction_status"][row]
        say(f"failed: {parts[0].names[row]}: {'NaN features' if status == 'ok' else status}")
    if not usable.all():
        raise typer.Exit(FAILED)


def _features(
    source: "Examples | list[str]", descriptors: list[Any], reading: Reading, running: Running
) -> list["Examples"]:
    """One table for each of the model's descriptors, or the one that was given."""
    from gpuvoltex.batch.jobs import cohort_of
    from gpuvoltex.cli.sources import described

    if not isinstance(source, list):
        for descriptor in descriptors:
            _check_made_by(descriptor, source)
        return [source]
    if not descriptors:
        raise ValueError(
            "this model was trained on features of unknown origin, so it takes only a table of them"
        )
    cohort = cohort_of(source, reading.keywords())
    for descriptor in descriptors:
        running.apply_to(descriptor)
    return [described(cohort, descriptor, not running.quiet) for descriptor in descriptors]


def _check_made_by(descriptor: Any, examples: "Examples") -> None:
    """Other settings give the same columns with other meanings, so names are not enough."""
    mismatch = "the table's features do not match the model"
    if not descriptor.makes(list(examples.samples)):
        raise ValueError(f"{mismatch}, which takes those of {descriptor}")
    if not examples.provenance:
        raise ValueError(f"{mismatch} for certain: the .json file that was beside it is missing")
    made = {**examples.provenance["settings"], "value_range": examples.provenance["value_range"]}
    own = descriptor.settings()
    for name in [*own, *(made.keys() - {"backend"} & descriptor.get_params().keys())]:
        if made.get(name) != (value := own.get(name)):
            raise ValueError(
                f"{mismatch}: its {name} is {made.get(name)}, and the model's is {value}"
            )
