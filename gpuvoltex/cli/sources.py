"""What `train`, `evaluate` and `predict` read: folders, manifests, and tables of `extract`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas

from gpuvoltex.batch.extraction import Run
from gpuvoltex.batch.jobs import Cohort, cohort_of
from gpuvoltex.batch.rows import OK
from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import Reading
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.labels import checked_column
from gpuvoltex.datasets import load_folders
from gpuvoltex.descriptors.recipes import Recipe
from gpuvoltex.io.formats import format_of
from gpuvoltex.learn.examples import Examples, from_frame
from gpuvoltex.learn.features import matrix_of


def labelled_cohort(source: Path, reading: Reading) -> Cohort:
    """A manifest's, or that of a folder of classes, whose names make a `label` column."""
    if not source.is_dir() or (reading.mask and format_of(source)):
        return cohort_of(source, reading.keywords())
    found = load_folders(source)
    jobs = cohort_of(found.volumes, reading.keywords(), searched=True).jobs
    labels = found.labels.tolist()
    return Cohort(
        [
            replace(job, cells={**job.cells, "label": label})
            for job, label in zip(jobs, labels, strict=True)
        ]
    )


def painted_or_labelled(cohort: Cohort, target: str, group: str | None) -> Examples:
    """Scans whose labels are None unless a column gives each one class."""
    scans = replace(unread(cohort), places=())  # Patches know their scan, so paths are no groups.
    if target.casefold() in map(str.casefold, scans.columns) or target != "label":
        scans = scans.labelled(target, group)
        checked_column(scans.labels, len(cohort.jobs), "label", scans.names)
        return scans
    return scans.labelled([None] * len(cohort.jobs), group)


def is_masked(table: Examples) -> bool:
    return any(
        not pandas.isna(label) and label != "" for label in table.columns.get("mask_label", ())
    )


def unread(cohort: Cohort) -> Examples:
    """Its jobs as samples, which a descriptor reads when it needs them."""
    columns = {name: [job.cells.get(name, "") for job in cohort.jobs] for name in cohort.columns()}
    return Examples(cohort.jobs, names=[job.name for job in cohort.jobs], columns=columns)


def described(cohort: Cohort, recipe: Recipe, progress: bool) -> Examples:
    with Run(progress=progress).of(cohort, recipe) as result:
        for caution in result.cautions:
            say(f"warning: {caution}")
        table = result.table.to_frame()
    return from_frame(table, "the source")


def complete(examples: Examples) -> None:
    """Learning leaves out no sample in silence."""
    try:
        matrix_of(examples.samples, examples.names)
    except SampleError as error:
        first = np.isfinite(examples.samples).all(axis=1).argmin()
        if (status := examples.columns["extraction_status"][first]) == OK:
            raise
        raise SampleError(error.sample, f"it has NaN features: {status}") from None
