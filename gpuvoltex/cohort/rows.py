"""Turning jobs into rows, in this process."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.readers import LoadedInput, read_job
from gpuvoltex.core.devices import produced_on
from gpuvoltex.core.errors import EmptyRegion, SampleError
from gpuvoltex.core.threads import get_num_threads, threaded_map
from gpuvoltex.descriptors.inputs import MOST_READERS
from gpuvoltex.descriptors.recipes import Recipe
from gpuvoltex.engine.plan import Outcome, Plan
from gpuvoltex.regions.cutting import Region
from gpuvoltex.regions.patches import Patching, Scan
from gpuvoltex.regions.samples import Sample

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
    jobs: Sequence[Job], recipe: Recipe, patching: Patching | None
) -> Iterator[Iterator[Row]]:
    """The rows of each job, in order; take them all before asking for the next job's.

    Files are read ahead while earlier ones are described.
    """
    plan = recipe.plan()
    prepare = partial(Scan.of, plan.cropper.preprocessing) if patching else plan.cropper.by_label
    read = partial(read_job, prepare=prepare, max_memory=recipe.max_memory)
    in_flight: deque[tuple[int | None, list[str], str | None, bool]] = deque()

    def samples() -> Iterator[Sample | SampleError]:
        readers = min(get_num_threads() + 1, MOST_READERS)
        readings = threaded_map(read, jobs, readers, "read", lambda job: job.device is not None)
        for job, reading in zip(jobs, readings, strict=True):
            regions, cautions = _regions(reading, plan, patching)
            for region, following in pairwise(chain(produced_on(job.device, regions), [None])):
                assert region
                in_flight.append((region[0], cautions, reading.patient_id, following is None))
                yield region[1]

    def through_the_last(outcomes: Iterator[Outcome]) -> Iterator[Row]:
        for outcome in outcomes:
            label, cautions, patient_id, last = in_flight.popleft()
            yield _row(label, outcome, cautions, patient_id)
            if last:
                return

    outcomes = plan.describe(samples())
    for first in outcomes:
        yield through_the_last(chain([first], outcomes))


def _regions(
    reading: LoadedInput, plan: Plan, patching: Patching | None
) -> tuple[Iterable[Region], list[str]]:
    if not isinstance(reading.regions, Scan):
        return reading.regions, reading.cautions
    assert patching
    scan = reading.regions.shared()
    try:
        grey_scale, cautions = plan.scale_of(scan)
    except SampleError as error:
        return [(None, error)], []
    return scan.regions(patching, plan.cropper, grey_scale), reading.cautions + cautions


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
