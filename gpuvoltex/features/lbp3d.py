"""3-D patterns of a batch: the share of codes in each bin, and samples to learn bins from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.pattern_bins import UNCODED, PatternBins
from gpuvoltex.core.slabs import grown
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.matrices import Floats
from gpuvoltex.regions.stack import Stack


def interior_slabs(stack: Stack, radius: int, span: slice | None = None) -> list[slice]:
    """With their halo: each voxel of a region that has all its neighbours is inside one of them."""
    if min(stack.shape) <= 2 * radius:
        return []
    slabs = (grown(planes, radius, radius, stack.shape[0]) for planes in stack.slabs(span=span))
    return [planes for planes in slabs if planes.stop - planes.start > 2 * radius]


@dataclass(frozen=True)
class _Coding(Family):
    radius: int
    invariant: bool

    @property
    def margin(self) -> tuple[int, int, int]:
        return (self.radius,) * 3

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        return f"no region voxel has all its neighbours at radius {self.radius}"


@dataclass(frozen=True)
class PatternHistogram(_Coding):
    pattern_bins: PatternBins
    names: tuple[str, ...]

    def columns(self, depth: int) -> list[str]:
        return list(self.names)

    def compute(self, batch: Batch) -> Floats:
        def count(planes: slice) -> Array:
            slab = batch.values_in(planes), batch.mask_in(planes)
            return batch.backend.count_pattern_bins(
                *slab, self.radius, self.invariant, self.pattern_bins
            )

        counts = np.zeros((len(batch), len(self.pattern_bins) + 1), np.int64)
        for part in batch.backend.map(count, interior_slabs(batch, self.radius)):
            counts += to_host(part)
        with np.errstate(invalid="ignore"):
            return counts[:, :-1] / counts.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class CodeSample(_Coding):
    """Up to `size` codes of each volume, drawn without replacement, and then NaN."""

    size: int
    seed: int
    any_shapes = False

    def columns(self, depth: int) -> list[str]:
        return [f"code{n}" for n in range(self.size)]

    def compute(self, batch: Batch) -> Floats:
        backend, slabs = batch.backend, interior_slabs(batch, self.radius)

        def coded(planes: slice) -> list[Array]:
            slab = batch.values_in(planes), batch.mask_in(planes)
            return [
                c[c != UNCODED] for c in backend.pattern_codes(*slab, self.radius, self.invariant)
            ]

        # The draw needs the total, so a volume too large to keep is coded twice.
        kept = (
            list(backend.map(coded, slabs))
            if batch.values.size <= backend.resident_voxels
            else None
        )
        totals = np.zeros(len(batch), int)
        for volumes in kept or backend.map(coded, slabs):
            totals += list(map(len, volumes))
        draws = [self._draw(total) for total in totals.tolist()]
        sample, passed = np.full((len(batch), self.size), np.nan), np.zeros(len(batch), int)
        for volumes in kept or backend.map(coded, slabs):
            for n, (codes, draw) in enumerate(zip(volumes, draws, strict=True)):
                here = slice(*np.searchsorted(draw, [passed[n], passed[n] + len(codes)]))
                sample[n, here] = to_host(codes[backend.asarray(draw[here] - passed[n])])
                passed[n] += len(codes)
        return sample

    def _draw(self, total: int) -> NDArray[np.int64]:
        if total <= self.size:
            return np.arange(total)
        return np.sort(
            np.random.default_rng([self.seed, total]).choice(total, self.size, replace=False)
        )
