"""What `train`, `evaluate` and `predict` read: folders, manifests, and tables of `extract`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from gpuvoltex.batch.extraction import Run
from gpuvoltex.batch.jobs import Cohort, cohort_of
from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import Reading
from gpuvoltex.core.errors import SampleError
from gpuvoltex.datasets import load_folders
from gpuvoltex.descriptors.recipes import Recipe
from gpuvoltex.learn.examples import Examples, from_frame
from gpuvoltex.learn.features import matrix_of


def labelled_cohort(source: Path, reading: Reading) -> Cohort:
    """A manifest's, or that of a folder of classes, whose names make a `label` column."""
    if not source.is_dir():
        return cohort_of(source, reading.keywords())
    jobs = [
        replace(job, cells={**job.cells, "label": folder.name})
        for folder in dict.fromkeys(source / name for name in load_folders(source).labels)
        for job in cohort_of(folder, reading.keywords()).jobs
    ]
    return Cohort(jobs)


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


def complete(examples: Examples) -> Examples:
    """Learning leaves out no sample in silence."""
    statuses: Any = examples.columns.get("extraction_status", ())
    for row in np.flatnonzero(pandas.isna(examples.samples).any(axis=1)).tolist():
        if statuses and statuses[row] != "ok":
            raise SampleError(examples.names[row], f"it has NaN features: {statuses[row]}")
    matrix_of(examples.samples, examples.names)
    return examples
