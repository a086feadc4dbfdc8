"""Telling segmented data, which has no noise to remove, from a scan."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.denormals import comparable
from gpuvoltex.core.slabs import grown
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning, histograms

_MOST_VALUES = 4
_EQUAL_SHARE = 0.75


def is_segmented(batch: Batch) -> NDArray[np.bool_]:
    """Which regions have at most four values, and equal ones in 3/4 of their pairs across faces."""
    found = (next(histograms(batch, Binning())) > 0).sum(axis=1) <= _MOST_VALUES
    for n in np.flatnonzero(found).tolist():
        found[n] = _has_few_plateaus(batch.only(slice(n, n + 1)))
    return found


def _has_few_plateaus(region: Batch) -> bool:
    distinct: set[float] = set()
    pairs = equal = 0
    for planes in region.slabs():
        read, owned = grown(planes, 0, 1, region.shape[0]), planes.stop - planes.start
        values, mask = comparable(region.values_in(read)[0]), region.mask_in(read)
        inside = values == values if mask is None else (values == values) & mask[0]
        others = values[inside]
        while others.size:
            distinct.add(to_host(others[0]).item())
            if len(distinct) > _MOST_VALUES:
                return False
            others = others[others != others[0]]
        for axis in range(3):
            slab, known = (a[: owned + (axis == 0)].swapaxes(0, axis) for a in (values, inside))
            paired = known[1:] & known[:-1]
            pairs += int(paired.sum())
            equal += int((paired & (slab[1:] == slab[:-1])).sum())
    return equal >= _EQUAL_SHARE * pairs
