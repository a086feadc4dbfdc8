"""What `train`, `evaluate` and `predict` read: folders, manifests, and tables of features."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import Reading
from gpuvoltex.cohort.runs import Run
from gpuvoltex.cohort.sources import Cohort
from gpuvoltex.cohort.stored_tables import read_table
from gpuvoltex.core.cautions import listed
from gpuvoltex.datasets import load_folders
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.io.formats import format_of
from gpuvoltex.learn import tables
from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.tables import FeatureTable
from gpuvoltex.settings.files import settings_in


def labelled_cohort(source: Path, reading: Reading) -> Cohort:
    """A manifest's, or that of a folder of classes, whose names make a `label` column."""
    if not source.is_dir() or (reading.mask and format_of(source)):
        return reading.cohort(source)
    found = load_folders(source, stack=not reading.no_stack)
    jobs = reading.cohort(found.volumes, searched=True).jobs
    labelled = zip(jobs, found.labels.tolist(), strict=True)
    return Cohort([replace(job, cells={**job.cells, "label": label}) for job, label in labelled])


def feature_table(
    source: Path, patterns: Sequence[str], settings: Path | None
) -> FeatureTable | None:
    """None unless the file is a table with features: ours, or those that the patterns name."""
    is_picked = tables.picker(patterns)
    table = read_table(source, is_picked)
    if table is None:
        return None
    if unmatched := [
        p for p in patterns if not any(map(tables.picker([p]), map(str, table.columns)))
    ]:
        raise ValueError(f"{source} has no column {listed(unmatched, 3)}")
    return tables.from_frame(
        table, str(source), is_picked, settings_in(settings) if settings else None
    )


def unread(cohort: Cohort) -> Examples:
    """Its jobs as samples, which a descriptor reads when it needs them."""
    columns = {name: [job.cells.get(name, "") for job in cohort.jobs] for name in cohort.columns()}
    return Examples.of_scans(cohort.jobs, columns)


def described(cohort: Cohort, recipes: Sequence[Recipe], progress: bool) -> FeatureTable:
    with Run(progress=progress, in_memory=True).of(cohort, recipes) as result:
        for caution in result.cautions:
            say(f"warning: {caution}")
        return tables.from_frame(
            result.table.to_frame(), "the source", set(result.table.features).__contains__
        )
