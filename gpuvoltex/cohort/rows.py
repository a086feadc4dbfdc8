"""Turning jobs into rows, in this process."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.readers import read_all
from gpuvoltex.core.devices import produced_on
from gpuvoltex.core.errors import EmptyRegion, SampleError
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.unions import names_of
from gpuvoltex.engine.plan import Plan, patch_halo
from gpuvoltex.engine.reach import Reach, halo_for
from gpuvoltex.engine.rows import OK, Row
from gpuvoltex.engine.run import Rows, describe
from gpuvoltex.regions.labels import regions_by_label
from gpuvoltex.regions.patches import Patching, require_apart
from gpuvoltex.regions.scans import Region, Scan, ScanScale

LoadedInput = Iterable[Region] | Scan | SampleError
"""An input's regions, the scan to take patches of, or the reason why there is neither."""


def rows_of(
    jobs: Sequence[Job], recipes: Sequence[Recipe], patching: Patching | None
) -> Iterator[Iterator[Row]]:
    """The rows of each job, in order; take them all before asking for the next job's.

    Each file is read once for all the descriptors, while earlier ones are described.
    """
    plans = [recipe.plan() for recipe in recipes]
    prepare = partial(
        _whole_scan if patching else _labelled_regions, [plan.reach for plan in plans]
    )
    side_by_side, ends_its_job = _RowJoiner(recipes), deque[bool]()

    def regions() -> Iterator[Region | Row]:
        inputs: Iterator[Any] = read_all(jobs, prepare, plans[0].reading)
        for job, loaded in zip(jobs, inputs, strict=True):
            own = produced_on(job.device, _regions_of(loaded, plans, patching))
            for region, following in pairwise(chain(own, [None])):
                assert region
                ends_its_job.append(following is None)
                yield region

    def through_the_last(described: Iterator[Rows]) -> Iterator[Row]:
        for rows in described:
            yield rows[0] if len(rows) == 1 else side_by_side(rows)
            if ends_its_job.popleft():
                return

    described = describe(plans, regions(), centroids=True)
    for first in described:
        yield through_the_last(chain([first], described))


def _labelled_regions(reaches: Sequence[Reach], scan: Scan) -> Iterable[Region]:
    for reach in reaches:
        scan = reach.preprocessing.prepared(scan)
    return regions_by_label(scan, halo_for(reaches, scan))


def _whole_scan(reaches: Sequence[Reach], scan: Scan) -> Scan:
    require_apart(scan)
    halo_for(reaches, scan)  # A filter may not suit its voxel size.
    return reaches[0].preprocessing.prepared(scan)


def _regions_of(
    loaded: LoadedInput, plans: Sequence[Plan], patching: Patching | None
) -> Iterator[Region | Row]:
    """One input's regions, or the row that says why it has none."""
    if isinstance(loaded, SampleError):
        yield Row.of_error(loaded)
    elif isinstance(loaded, Scan):
        assert patching
        try:
            yield from _patches(loaded, plans, patching)
        except SampleError as error:
            yield Row.of_error(error)._replace(header=loaded.header)
    else:
        yield from (Row.of_error(one.refusal, one) if one.refusal else one for one in loaded)


def _patches(scan: Scan, plans: Sequence[Plan], patching: Patching) -> Iterator[Region]:
    scan, scales = plans[0].preprocessed(scan).shared(), dict[Any, ScanScale]()
    for plan in plans:
        own, cautions = plan.scales_of(scan)
        scales |= own
        scan.cautions = tuple(dict.fromkeys([*scan.cautions, *cautions]))
    patches = patching.regions(scan, scales, patch_halo(plans, scan))
    if not (first := next(patches, None)):
        raise EmptyRegion(scan.name, "no patch meets the region; use a smaller step")
    yield from chain([first], patches)


class _RowJoiner:
    """Puts several descriptors' rows of one region side by side."""

    def __init__(self, recipes: Sequence[Recipe]) -> None:
        self._names = names_of(recipes)
        self._count = cache(lambda number, depth: len(recipes[number].columns(depth)))
        # The scan's own spacing must show if any descriptor works at it.
        self._order = sorted(
            range(len(recipes)), key=lambda n: bool(recipes[n].preprocessing().resampling)
        )

    def __call__(self, rows: Sequence[Row]) -> Row:
        """A descriptor that fails leaves NaN in its own columns only."""
        described = [n for n in self._order if rows[n].voxels]
        if not described:
            return next((row for row in rows if row.failed), rows[0])
        by_slice = [n for n in described if self._count(n, 1) < self._count(n, 2)]
        depth = rows[(by_slice or described)[0]].depth
        features = [
            row.features if row.voxels else np.full(self._count(n, depth), np.nan)
            for n, row in enumerate(rows)
        ]
        named = list(zip(self._names, rows, strict=True))
        failures = [f"{name}: {row.status}" for name, row in named if not row.voxels]
        return rows[described[0]]._replace(
            status="; ".join(f"{name}: {r.status}" for name, r in named if r.status != OK) or OK,
            features=np.concatenate(features),
            depth=depth,
            cautions=tuple(dict.fromkeys(chain(*(row.cautions for row in rows), failures))),
        )
