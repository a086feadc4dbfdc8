"""Turning jobs into rows, in this process."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.batch.jobs import Job
from gpuvoltex.batch.readers import read_job
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.threads import get_num_threads, threaded_map
from gpuvoltex.descriptors.inputs import MOST_READERS
from gpuvoltex.descriptors.pipeline import Outcome, Pipeline
from gpuvoltex.descriptors.recipes import Recipe
from gpuvoltex.preprocess.samples import Sample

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

    @property
    def failed(self) -> bool:
        return self.voxels is None


def rows_of(jobs: Iterable[Job], recipe: Recipe) -> Iterator[list[Row]]:
    """The rows of each job, in order. Files are read ahead while earlier ones are described."""
    pipeline = Pipeline(recipe)
    read = partial(read_job, cutter=pipeline.cutter, max_memory=recipe.max_memory)
    in_flight: deque[tuple[int | None, list[str], bool]] = deque()

    def samples() -> Iterator[Sample | SampleError]:
        readers = min(get_num_threads() + 1, MOST_READERS)
        for reading in threaded_map(read, jobs, readers, pool="read"):
            for number, (label, sample) in enumerate(reading.regions, start=1):
                in_flight.append((label, reading.cautions, number == len(reading.regions)))
                yield sample

    rows = []
    for outcome in pipeline.describe(samples()):
        label, cautions, last = in_flight.popleft()
        rows.append(_row(label, outcome, cautions))
        if last:
            yield rows
            rows = []


def _row(label: int | None, outcome: Outcome, cautions: list[str]) -> Row:
    if isinstance(outcome, SampleError):
        return Row(label, outcome.cause)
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
    )
