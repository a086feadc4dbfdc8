"""Matrices at any offsets, counted slab by slab.

The backends' own steps are far quicker, but take a whole region, and only its nearest neighbours.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.protocol import Sums
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import Offset, opposite
from gpuvoltex.core.slabs import grown
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.matrices import count_pairs, summed, within_memory


def glcm_sums(
    batch: Batch,
    binning: Binning,
    offsets: tuple[Offset, ...],
    weights: Sequence[float] | None = None,
    mcc: bool = False,
) -> Sums:
    """As `Kernels.glcm_sums`. With `weights`, only the merger's are given."""

    def of(part: Batch) -> Sums:
        xp, bins = part.backend.xp, binning.bins(part)
        each = count_pairs(part, partial(part.quantized, bins=bins), bins.top + 1, offsets)
        merged = (each if weights is None else each * xp.asarray(weights)[:, None, None]).sum(
            axis=1, keepdims=True
        )
        counts = xp.concatenate([each, merged], axis=1) if weights is None else merged
        tops = binning.counts(part).repeat(counts.shape[1])
        return to_host(
            part.backend.matrix_sums(counts.reshape(-1, *counts.shape[2:]), mcc, tops)
        ).reshape(*counts.shape[:2], -1)

    cells = 2 * len(offsets) * int(binning.counts(batch).max()) ** 2
    return np.concatenate([of(part) for part in within_memory(batch, cells)])


def neighbourhood_counts(
    one: Batch, binning: Binning, offsets: tuple[Offset, ...], coarseness: int = 0
) -> NDArray[np.int64]:
    """(2, neighbours + 1, levels) of one region, as `neighbourhood_sums_of` takes them.

    A neighbour depends on a voxel if their levels differ by no more than `coarseness`.
    """
    xp, bins, reach = one.backend.xp, binning.bins(one), int(np.abs(offsets).max())
    shape = 2 * len(offsets) + 1, bins.top + 1

    def count(planes: slice) -> Array:
        wider = grown(planes, reach, reach, one.shape[0])
        lacking = reach - planes.start + wider.start, reach - wider.stop + planes.stop
        padded = xp.pad(
            one.quantized(wider, bins)[0], [lacking, *[(reach, reach)] * 2], constant_values=OUTSIDE
        )

        def at(offset: Sequence[int]) -> Array:
            return padded[
                *(
                    slice(reach + step, side - reach + step)
                    for step, side in zip(offset, padded.shape, strict=True)
                )
            ]

        level = at((0, 0, 0))
        alike, present, gap = xp.zeros((3, *level.shape), np.int32)
        for other in map(at, (*offsets, *map(opposite, offsets))):
            is_there = other != OUTSIDE
            difference = (level - other) * is_there
            alike += is_there & (abs(difference) <= coarseness)
            present += is_there
            gap += difference
        level, alike, present, gap = (
            to_host(own[level != OUTSIDE]) for own in (level, alike, present, gap)
        )
        tallies = (alike, None), (present, np.where(present, abs(gap), 1))
        return np.array(
            [np.bincount(k * shape[1] + level, w, np.prod(shape)) for k, w in tallies], np.int64
        )

    return summed(one.backend.map(count, one.slabs())).reshape(2, *shape)


def neighbourhood_sums_of(counts: Sequence[NDArray[np.int64]]) -> tuple[Sums, Sums]:
    """As `Kernels.neighbourhood_sums`, from each region's counts."""
    from gpuvoltex.backends.numpy.neighbourhoods import sums_of_counts

    dependences, tones = zip(*(sums_of_counts(own[None]) for own in counts), strict=True)
    return np.concatenate(dependences), np.concatenate(tones)
