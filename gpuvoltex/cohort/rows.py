"""Turning jobs into rows, in this process."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.readers import LoadedInput, read_job
from gpuvoltex.core.devices import produced_on
from gpuvoltex.core.errors import EmptyRegion, SampleError
from gpuvoltex.core.threads import get_num_threads, threaded_map
from gpuvoltex.descriptors.inputs import MOST_READERS
from gpuvoltex.descriptors.recipes import Recipe
from gpuvoltex.descriptors.unions import names_of
from gpuvoltex.engine.plan import Outcome, Plan
from gpuvoltex.regions.cutting import Region
from gpuvoltex.regions.patches import Patching, Scan
from gpuvoltex.regions.samples import Sample
from gpuvoltex.regions.sharing import labels_for_each, scan_for_all

OK = "ok"


@dataclass(frozen=True, slots=True)
class Row:
    mask_label: int | None
    status: str
    features: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    voxels: int | None = None
    centroid: tuple[float, ...] | None = None
    spacing: tuple[float, float, float] | None = None
    grey_scale: tuple[float, float] | None = None
    depth: int = 0
    """The number of slices, on which some descriptors' columns depend."""
    cautions: tuple[str, ...] = ()
    patch: tuple[int, ...] | None = None
    strays: int | None = None
    patient_id: str | None = None

    @property
    def failed(self) -> bool:
        return self.voxels is None


def rows_of(
    jobs: Sequence[Job], recipes: Sequence[Recipe], patching: Patching | None
) -> Iterator[Iterator[Row]]:
    """The rows of each job, in order; take them all before asking for the next job's.

    Each file is read once for all the descriptors, while earlier ones are described.
    """
    plans = [recipe.plan() for recipe in recipes]
    prepare = partial(scan_for_all if patching else labels_for_each, [p.cropper for p in plans])
    read = partial(read_job, prepare=prepare, max_memory=recipes[0].max_memory)
    side_by_side = _RowJoiner(recipes)
    in_flight: deque[tuple[int | None, list[str], str | None, bool]] = deque()

    def samples() -> Iterator[list[Sample | SampleError]]:
        readers = min(get_num_threads() + 1, MOST_READERS)
        inputs = threaded_map(read, jobs, readers, "read", lambda job: job.device is not None)
        for job, loaded in zip(jobs, inputs, strict=True):
            regions, cautions = _regions(loaded, plans, patching)
            together = produced_on(job.device, zip(*regions, strict=True))
            for region, following in pairwise(chain(together, [None])):
                assert region
                in_flight.append((region[0][0], cautions, loaded.patient_id, following is None))
                yield [sample for _, sample in region]

    def through_the_last(outcomes: Iterator[tuple[Outcome, ...]]) -> Iterator[Row]:
        for of_each in outcomes:
            label, cautions, patient_id, last = in_flight.popleft()
            rows = [_row(label, outcome, cautions, patient_id) for outcome in of_each]
            yield rows[0] if len(rows) == 1 else side_by_side(rows)
            if last:
                return

    streams = _unzipped(samples(), len(plans))
    outcomes = zip(*map(Plan.describe, plans, streams), strict=True)
    for first in outcomes:
        yield through_the_last(chain([first], outcomes))


def _unzipped(tuples: Iterator[list[Any]], count: int) -> list[Iterator[Any]]:
    """Like `itertools.tee`, which would hold on to dozens of volumes after they are taken."""
    queues: list[deque[Any]] = [deque() for _ in range(count)]

    def refill() -> None:
        for queue, item in zip(queues, next(tuples, ()), strict=False):
            queue.append(item)

    def stream(own: deque[Any]) -> Iterator[Any]:
        while True:
            if not own:
                refill()
            if not own:
                return
            yield own.popleft()

    return list(map(stream, queues))


def _regions(
    loaded: LoadedInput, plans: Sequence[Plan], patching: Patching | None
) -> tuple[Sequence[Iterable[Region]], list[str]]:
    """Each plan's regions of one input, and the cautions for all their rows."""
    if isinstance(loaded.regions, SampleError):
        return [[(None, loaded.regions)]] * len(plans), loaded.cautions
    if not isinstance(loaded.regions, Scan):
        return loaded.regions, loaded.cautions
    assert patching
    scan = loaded.regions.shared()
    try:
        scales, cautions = zip(*(plan.scale_of(scan) for plan in plans), strict=True)
    except SampleError as error:
        return [[(None, error)]] * len(plans), []
    regions = [scan.regions(patching, p.cropper, s) for p, s in zip(plans, scales, strict=True)]
    return regions, list(dict.fromkeys(chain(loaded.cautions, *cautions)))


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
        return replace(
            rows[described[0]],
            status="; ".join(f"{name}: {r.status}" for name, r in named if r.status != OK) or OK,
            features=np.concatenate(features),
            depth=depth,
            cautions=tuple(dict.fromkeys(chain(*(row.cautions for row in rows), failures))),
        )


def _row(label: int | None, outcome: Outcome, cautions: list[str], patient_id: str | None) -> Row:
    if isinstance(outcome, SampleError):
        voxels = 0 if isinstance(outcome, EmptyRegion) else None
        return Row(label, outcome.cause, voxels=voxels, patient_id=patient_id)
    sample = outcome.sample
    return Row(
        label,
        "; ".join(outcome.reasons) or OK,
        outcome.features,
        outcome.voxels,
        sample.centroid(),
        sample.spacing,
        (outcome.low, outcome.high),
        sample.values.shape[0],
        (*cautions, *outcome.cautions),
        sample.patch.corner if sample.patch else None,
        outcome.strays,
        patient_id,
    )
