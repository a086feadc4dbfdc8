"""The default grey scale: a region's extremes, less the few voxels that lie far beyond the rest.

Drop a thousandth of the values at each end. A value that lies more than half of the remaining range
beyond it is a stray, such as a hot pixel, and is clipped instead of stretching the scale.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.cautions import counted
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning, histograms
from gpuvoltex.features.ranks import sorting_dtype

_FEWEST_VOXELS = 100
_TAIL_SHARE = 1000
_COARSE = Binning()


def caution_about(strays: int) -> str:
    return f"values far beyond the rest were clipped as strays ({counted(strays, 'voxel')})"


def without_strays(batch: Batch) -> Batch:
    """From a batch whose grey scales are its regions' extremes."""
    tails = np.ceil(batch.voxels / _TAIL_SHARE).astype(np.int64)
    suspects = (batch.voxels >= _FEWEST_VOXELS) & (batch.low < batch.high)
    # The levels in which the tails end nearly always show that no value is far enough beyond them.
    for counts in histograms(batch, _COARSE):
        first = (counts.cumsum(axis=1) <= tails[:, None]).sum(axis=1)
        last = _COARSE.levels - 1 - (counts[:, ::-1].cumsum(axis=1) <= tails[:, None]).sum(axis=1)
        suspects &= 2 * np.maximum(first + 1, _COARSE.levels - last) > last - first - 1
        if not suspects.any():
            return batch

    low, high, strays = batch.low.copy(), batch.high.copy(), batch.strays.copy()
    for n in np.flatnonzero(suspects).tolist():
        least, greatest = _tails(batch.only(slice(n, n + 1)), first[n], last[n], tails[n] + 1)
        reach = (greatest[0] - least[-1]) / 2
        if reach > 0:
            least, greatest = (
                least[least >= least[-1] - reach],
                greatest[greatest <= greatest[0] + reach],
            )
            low[n], high[n] = least[0], greatest[-1]
            strays[n] = 2 * (tails[n] + 1) - len(least) - len(greatest)
    return replace(batch, low=low, high=high, strays=strays) if strays.any() else batch


def _tails(
    region: Batch, first_level: int, last_level: int, count: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The `count` least and greatest values, which lie in and beyond these levels. Both rise."""
    bins, least, greatest = _COARSE.bins(region), np.empty(0), np.empty(0)
    for planes in region.slabs():
        values, levels = region.values_in(planes), region.quantized(planes, bins)
        low, high = (
            values[chosen].astype(sorting_dtype(values.dtype))
            for chosen in ((levels >= 0) & (levels <= int(first_level)), levels >= int(last_level))
        )
        low.sort()
        high.sort()
        least = np.sort(np.append(least, to_host(low[:count])))[:count]
        greatest = np.sort(np.append(greatest, to_host(high[-count:])))[-count:]
    return least, greatest
