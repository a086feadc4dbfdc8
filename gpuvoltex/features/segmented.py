"""Telling segmented data, which has no noise to remove, from a scan."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import Volumes, flat, shaped_like
from gpuvoltex.backends.protocol import PerVolume
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.denormals import comparable
from gpuvoltex.core.directions import DIRECTIONS, face_steps
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning, histograms
from gpuvoltex.features.matrices import count_pairs
from gpuvoltex.regions.stack import beside_voxels

_MOST_VALUES = 4
_EQUAL_SHARE = 0.75


def is_segmented(batch: Batch) -> NDArray[np.bool_]:
    """Which regions have at most four values, and equal ones in 3/4 of their pairs across faces."""
    if batch.segmented.all():
        return batch.segmented
    found = (next(histograms(batch, Binning())) > 0).sum(axis=1) <= _MOST_VALUES
    distinct = [batch.least]
    while (unfinished := found & (distinct[-1] < batch.greatest)).any():
        if len(distinct) == _MOST_VALUES:
            found &= ~unfinished
        else:
            distinct.append(_least_above(batch, distinct[-1]))
    if not found.any():
        return batch.segmented

    def ranks(planes: slice) -> Volumes:
        values = batch.values_in(planes)
        rank = _is_above(batch, planes, np.full(len(batch), -np.inf)).astype(np.int16) + OUTSIDE
        for bounds in distinct[:-1]:
            rank += _is_above(batch, planes, bounds)
        return shaped_like(values, rank)

    pairs = to_host(count_pairs(batch, ranks, len(distinct), face_steps(DIRECTIONS))).sum(axis=1)
    has_plateaus = pairs.trace(axis1=1, axis2=2) >= _EQUAL_SHARE * pairs.sum(axis=(1, 2))
    return batch.segmented | (found & has_plateaus)


def _is_above(batch: Batch, planes: slice, bounds: PerVolume) -> Array:
    """Which of these planes' voxels are in their region, and above its bound."""
    values, mask = batch.values_in(planes), flat(batch.mask_in(planes))
    above = comparable(flat(values)) > beside_voxels(batch.backend, values, bounds)
    return above if mask is None else above & mask


def _least_above(batch: Batch, bounds: PerVolume) -> PerVolume:
    """Each region's next value; infinity if it has none."""

    def part(planes: slice) -> PerVolume:
        values = batch.values_in(planes)
        above = shaped_like(values, _is_above(batch, planes, bounds))
        return batch.backend.value_stats(values, above)[:, 0]

    return np.min(list(batch.backend.map(part, batch.slabs())), axis=0)
