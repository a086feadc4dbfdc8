"""The gradient of a batch, its levels, and their co-occurrence matrices."""

import numpy as np

from gpuvoltex.backends.protocol import Bins, PerVolume
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.constants import ANGLE_SHIFT, LEVEL_SHIFT, TIE
from gpuvoltex.core.directions import Offset
from gpuvoltex.core.slabs import grown, relative
from gpuvoltex.core.stencils import GRADIENT_REACH
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.matrices import count_pairs, with_partners


def gradient_in(batch: Batch, planes: slice) -> tuple[Array, Array, Array]:
    """Magnitude on the unit scale, azimuth and elevation."""
    read = grown(planes, GRADIENT_REACH, GRADIENT_REACH, batch.shape[0])
    return batch.backend.gradient(batch.unit(read), relative(planes, read))


def magnitude_bins(levels: int, largest: PerVolume) -> Bins:
    return Bins(-np.inf, np.inf, -TIE, largest, levels, LEVEL_SHIFT, levels - 1)


def angle_bins(levels: int) -> tuple[Bins, Bins]:
    """Of the azimuth and of the elevation."""
    return (
        Bins(-np.inf, np.inf, -np.pi, 2 * np.pi, levels, ANGLE_SHIFT, levels - 1, wraps=True),
        Bins(-np.inf, np.inf, -np.pi / 2, np.pi, levels, ANGLE_SHIFT, levels - 1),
    )


def count_gradient_pairs(batch: Batch, levels: int, offsets: tuple[Offset, ...]) -> list[Array]:
    """The matrices of the magnitude, the azimuth and the elevation.

    Magnitude levels need the region's largest magnitude, so they take a second pass. It finds
    the first pass's magnitudes if they were few enough to keep, and else computes them again.
    """
    backend = batch.backend
    keep = batch.values.size <= backend.resident_voxels
    magnitudes: dict[tuple[int, int], Array] = {}

    def first_pass(planes: slice) -> tuple[PerVolume, list[Array]]:
        read, owned = with_partners(batch, planes, offsets), planes.stop - planes.start
        magnitude, *angles = gradient_in(batch, read)
        if keep:
            magnitudes[read.start, read.stop] = magnitude
        mask = batch.mask_in(read)
        counts = [
            backend.cooccurrence(backend.quantize(angle, mask, bins), levels, offsets, owned, True)
            for angle, bins in zip(angles, angle_bins(levels), strict=True)
        ]
        return backend.value_stats(magnitude, mask)[:, 1], counts

    passes = backend.map(first_pass, batch.slabs())
    largest, angle_counts = next(passes)
    for slab_largest, slab_counts in passes:
        largest = np.maximum(largest, slab_largest)
        for counts, more in zip(angle_counts, slab_counts, strict=True):
            counts += more

    def magnitude_levels(read: slice) -> Array:
        magnitude = magnitudes.pop((read.start, read.stop), None)
        if magnitude is None:
            magnitude = gradient_in(batch, read)[0]
        return backend.quantize(magnitude, batch.mask_in(read), magnitude_bins(levels, largest))

    return [count_pairs(batch, magnitude_levels, levels, offsets), *angle_counts]
