"""The default grey scale: a region's extremes, less the few voxels that lie far beyond the rest.

Drop a thousandth of the values at each end. A value that lies more than half of the remaining range
beyond it is a stray, such as a hot pixel, and is clipped instead of stretching the scale.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import flat, offsets_of, shaped_like
from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.cautions import counted
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning, histograms
from gpuvoltex.features.matrices import Floats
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
    first, last = np.where(suspects, first, OUTSIDE), np.where(suspects, last, _COARSE.levels)
    for n, (least, greatest) in _tails(batch, first, last, (tails + 1) * suspects).items():
        reach = (greatest[0] - least[-1]) / 2
        if reach > 0:
            least = least[least >= least[-1] - reach]
            greatest = greatest[greatest <= greatest[0] + reach]
            low[n], high[n] = least[0], greatest[-1]
            strays[n] = 2 * (tails[n] + 1) - len(least) - len(greatest)
    return replace(batch, low=low, high=high, strays=strays) if strays.any() else batch


def _tails(
    batch: Batch, first: NDArray[np.int64], last: NDArray[np.int64], counts: NDArray[np.int64]
) -> dict[int, tuple[Floats, Floats]]:
    """So many least and greatest values of each region, which lie in and beyond these levels."""
    backend, bins, none = batch.backend, _COARSE.bins(batch), np.empty(0)
    found: dict[int, tuple[Floats, Floats]] = dict.fromkeys(
        np.flatnonzero(counts).tolist(), (none, none)
    )
    for planes in batch.slabs():
        values, levels = batch.values_in(planes), batch.quantized(planes, bins)
        lowest, highest = (backend.per_voxel(levels, end.astype(np.int16)) for end in (first, last))
        outer = (flat(levels) != OUTSIDE) & ((flat(levels) <= lowest) | (flat(levels) >= highest))
        dtype = sorting_dtype(values.dtype)
        ranked, sizes = backend.sorted_regions(values, shaped_like(levels, outer), dtype)
        # Up to `counts` from each end, and none twice.
        edges = offsets_of(sizes)
        places = [
            np.union1d(span[: counts[n]], span[-counts[n] :]).astype(np.int64)
            for n in found
            for span in [range(edges[n], edges[n + 1])]
        ]
        ends = (
            to_host(ranked.take(backend.asarray(np.concatenate(places)))) if sizes.any() else none
        )
        parts = np.split(ends, offsets_of(np.array(list(map(len, places))))[1:-1])
        for (n, (least, greatest)), part in zip(found.items(), parts, strict=True):
            found[n] = (
                np.sort(np.append(least, part))[: counts[n]],
                np.sort(np.append(greatest, part))[-counts[n] :],
            )
    return found
