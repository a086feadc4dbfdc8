"""What an extraction comes to: its table, its failures and its cautions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from gpuvoltex.cohort.checkpoint import RowStore
from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.sources import Cohort
from gpuvoltex.cohort.table import Table, columns_for, facts_from_files
from gpuvoltex.core.cautions import Cautions
from gpuvoltex.core.errors import SampleError
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.unions import columns_of
from gpuvoltex.engine.rows import Row
from gpuvoltex.regions.spacing import mixed_spacings


@dataclass(frozen=True)
class Result:
    table: Table
    rows: int
    reused: int
    """How many inputs the checkpoint already held."""
    failures: list[str]
    cautions: list[str]


def result_of(
    cohort: Cohort,
    recipes: Sequence[Recipe],
    checkpoint: RowStore,
    provenance: dict[str, Any],
    reused: int,
    cautions: list[str],
) -> Result:
    keys = [job.key() for job in cohort.jobs]
    read = (row for key in keys for row in checkpoint.rows(key) if row.voxels)
    fixed = filter(None, (recipe.fixed_depth() for recipe in recipes))
    by_slice = columns_of(recipes, 1) != columns_of(recipes, 2)
    depth = next(chain(fixed, (row.depth for row in read)), 0) if by_slice else 0
    features = columns_of(recipes, depth)

    def rows() -> Iterator[tuple[Job, Row]]:
        for job, key in zip(cohort.jobs, keys, strict=True):
            for row in checkpoint.rows(key):
                if row.voxels and len(row.features) != len(features):
                    reason = f"it has {row.depth} slices, but the table has columns for {depth}"
                    named = {
                        name: getattr(row, name) for name in ("mask_label", "mask_name", "header")
                    }
                    row = Row.of_error(SampleError(job.name, reason))._replace(**named)
                yield job, row

    count, failures, spacings, of_rows = 0, [], set(), Cautions()
    largest_label, facts = 0, set[str]()
    for job, row in rows():
        count += 1
        spacings.add(row.spacing and tuple(row.spacing))
        largest_label = max(largest_label, row.mask_label or 0)
        if row.header or job.series or row.mask_name is not None:
            facts.update(facts_from_files(job, row))
        if row.voxels and not row.cautions:
            continue
        name = job.name if row.mask_label is None else f"{job.name}, label {row.mask_label}"
        name = f"{job.name}, {row.mask_name}" if row.mask_name else name
        if row.failed:
            failures.append(f"{name}: {row.status}")
        for caution in [row.status] if row.voxels == 0 else row.cautions:
            of_rows.add(name, caution)
    cautions = cautions + of_rows.messages()
    at_own_size = not all(recipe.remembered_voxel_size() for recipe in recipes)
    if at_own_size and (mixed := mixed_spacings(spacings)):
        cautions.append(mixed)
    carried = cohort.columns()
    label_type = "uint64" if largest_label >= 2**63 else "int64"
    table = Table(
        carried,
        features,
        rows,
        {**provenance, "features": features},
        columns_for(facts, carried),
        label_type,
    )
    return Result(table, count, reused, failures, cautions)
