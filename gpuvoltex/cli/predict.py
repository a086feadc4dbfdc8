"""gpuvoltex predict."""

import glob
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuvoltex.cli.messages import FAILED, say
from gpuvoltex.cli.options import Overwrite, Patches, Reading, Running, output_option

if TYPE_CHECKING:
    from gpuvoltex.learn.tables import FeatureTable

_ANSWER = "predicted"


def predict(
    model_file: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="A model that train wrote.", exists=True, dir_okay=False
        ),
    ],
    sources: Annotated[
        list[str], typer.Argument(help="Volumes, folders and manifests, or one table from extract.")
    ],
    patches: Patches,
    reading: Reading,
    running: Running,
    output: Annotated[
        Path | None,
        output_option(
            "A .csv or .parquet file (default stdout); for patches, a volume or a folder."
        ),
    ] = None,
    settings: Annotated[
        Path | None,
        typer.Option(
            help="For a table that has lost its settings: a settings file, a table or a model.",
            exists=True,
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Label volumes with a saved model, or with patches write a volume of classes for each."""
    from gpuvoltex.cli.results import Results, check_table_name
    from gpuvoltex.cli.segment import segment
    from gpuvoltex.cohort.stored_tables import sidecar_of
    from gpuvoltex.learn.lookups import descriptors_in
    from gpuvoltex.learn.model_files import load
    from gpuvoltex.learn.segmentation import Segmenter, patch_model

    model = load(model_file)
    if hasattr(model, "cluster_centers_"):
        raise ValueError(f"{model_file} holds habitats; use it with habitats --model")
    if not hasattr(model, "predict"):
        raise ValueError(f"{model_file} holds no classifier; use it with extract --model")
    if reading.no_convert and any(one.convert for one in descriptors_in(patch_model(model))):
        raise ValueError("the model learned from converted values, so --no-convert does not apply")
    table = (
        _given_table(patch_model(model), Path(sources[0]), settings) if len(sources) == 1 else None
    )
    if table and patches != Patches():
        raise ValueError(f"{sources[0]} holds features already, so --patch and --step do not apply")
    if table or (patches == Patches() and not isinstance(model, Segmenter)):
        check_table_name(output)
        results = output and Results([output], sidecar_of(output), sources, overwrite)
        table = table or _described(model, sources, reading, running)
        complete = _label(patch_model(model), table, output)
        if results:
            results.record()
        if not complete:
            raise typer.Exit(FAILED)
        return
    patch, step = patches.sizes()
    if not isinstance(model, Segmenter):
        model = Segmenter.around(model, patch)
    elif patch and Segmenter(None, patch).patching().size != model.patching().size:
        raise ValueError(
            f"the model learned patches of {model.patch}, so --patch cannot be {patch}"
        )
    model.step = step or model.step
    cohort = reading.cohort(sources)
    for caution in cohort.cautions:
        say(f"warning: {caution}")
    segment(model, cohort, running, output, overwrite)


def _label(model: Any, table: "FeatureTable", output: Path | None) -> bool:
    """Write each sample's class and scores, and say whether all had the features for that."""
    import numpy as np
    import pandas

    from gpuvoltex.cli.results import write_frame
    from gpuvoltex.cohort.table import CAUTIONS, OWN_COLUMNS, STATUS
    from gpuvoltex.descriptors import unions
    from gpuvoltex.learn.classifiers import class_scores
    from gpuvoltex.learn.lookups import descriptors_in, with_rows

    rows = table.examples
    dropped = OWN_COLUMNS.keys() - {"mask_label", STATUS, CAUTIONS}
    facts = {name: column for name, column in rows.columns.items() if name not in dropped}
    answers = [_ANSWER, *(f"score_{name}" for name in getattr(model, "classes_", ()))]
    if clashes := [name for name in answers if name in facts]:
        raise ValueError(f'the result has its own column "{clashes[0]}"; rename it in the source')
    usable = np.isfinite(rows.samples).all(axis=1).to_numpy()
    order = sorted([*facts, *answers], key=CAUTIONS.__eq__)
    result = (
        pandas.DataFrame(facts, range(len(usable)), dtype=object)
        .reindex(columns=order)
        .astype(object)
    )

    if usable.any():
        samples: Any = rows.samples[usable]
        if descriptors := descriptors_in(model):
            depth = unions.depth_for(descriptors, samples.shape[1])
            ends = np.cumsum([len(descriptor.columns(depth)) for descriptor in descriptors])
            parts, samples = np.hsplit(samples.to_numpy(), ends[:-1]), list(range(len(samples)))
            model = with_rows(model, samples, parts)
        result.loc[usable, _ANSWER] = model.predict(samples)
        if answers[1:]:
            result.loc[usable, answers[1:]] = class_scores(model, samples)
    write_frame(result, output)
    for row in np.flatnonzero(~usable).tolist():
        status = facts[STATUS][row] if STATUS in facts else "ok"
        say(f"failed: {rows.names[row]}: {'NaN features' if status == 'ok' else status}")
    return bool(usable.all())


def _given_table(model: Any, source: Path, settings: Path | None) -> "FeatureTable | None":
    """The features in this file, if it has any, once they are known to suit the model."""
    from gpuvoltex.cli.sources import feature_table
    from gpuvoltex.descriptors import unions
    from gpuvoltex.learn import compatibility
    from gpuvoltex.learn.lookups import descriptors_in
    from gpuvoltex.learn.selection import coded_names, with_clinical

    descriptors = descriptors_in(model)
    coding = getattr(model, "clinical_", {})
    names = () if descriptors else getattr(model, "feature_names_in_", ())
    wanted = [glob.escape(name) for name in names if name not in coded_names(coding)]
    if not (table := feature_table(source, wanted, settings)):
        return None
    if descriptors:
        if not unions.have_columns(descriptors, list(table.examples.samples)):
            raise ValueError(
                "the table's features do not match the model, which takes those of"
                f" {' and '.join(map(str, descriptors))}"
            )
        compatibility.check_table(table, compatibility.origin_of_descriptors(descriptors), None)
    if wanted:
        compatibility.check_table(
            table, getattr(model, "origin_", None), getattr(model, "estimator_", model)
        )
    return replace(table, examples=with_clinical(table.examples, coding)) if coding else table


def _described(
    model: Any, sources: list[str], reading: Reading, running: Running
) -> "FeatureTable":
    from gpuvoltex.cli.sources import described
    from gpuvoltex.learn.lookups import descriptors_in

    if not (descriptors := descriptors_in(model)):
        raise ValueError("this model holds no descriptor, so it takes only a table of its features")
    running.apply_to(*descriptors)
    return described(reading.cohort(sources), descriptors, not running.quiet)
