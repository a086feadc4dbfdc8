"""How a region's values become levels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import Volumes
from gpuvoltex.backends.protocol import Bins, PerVolume
from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.checks import real_number, whole_number
from gpuvoltex.core.constants import DEFAULT_LEVELS, LEVEL_SHIFT, MAX_LEVELS
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.matrices import summed
from gpuvoltex.regions.stack import LIGHT

_WORTH_PARTS = 2**16
"""Voxels of a region, below which counting it whole costs less than a second call."""
_DOMINANT_SHARE = 0.99
ONE_BIN_DOMINATES = (
    "over 99% of the region falls into one level; percentiles or value_range would spread it"
)


@dataclass(frozen=True)
class Binning:
    """A number of `levels` between low and high or else, if given, bins of one `width`."""

    levels: int = DEFAULT_LEVELS
    width: float | None = None
    start: float | None = None
    """The first edge of bins of one width; else the multiple of the width at or below low."""
    allows_one_bin: bool = False
    """Whether a varied region may fall into a single bin of that width."""
    shift: float = LEVEL_SHIFT

    def for_filtered_images(self) -> "Binning":
        """Their values have other units, in which the width was not chosen."""
        return replace(self, start=None, allows_one_bin=True)

    @classmethod
    def checked(cls, levels: int, width: float | None, start: float | None) -> "Binning":
        return cls(
            whole_number("levels", levels, most=MAX_LEVELS),
            None if width is None else real_number("bin_width", width),
            start,
        )

    def bins(self, batch: Batch) -> Bins:
        """The bins of each volume, with room for the most levels that any of them has."""
        top = int(self.counts(batch).max()) - 1
        if self.width is None:
            low, high = batch.low, batch.high
            return Bins(low, high, low, high - low, self.levels, self.shift, top)
        start = self._start(batch, self.width)
        return Bins(batch.bins_low, batch.bins_high, start, self.width, 1, self.shift, top)

    def counts(self, batch: Batch) -> NDArray[np.int64]:
        """The number of levels of each volume."""
        if self.width is None:
            return np.full(len(batch), self.levels)
        least, greatest = np.clip([batch.least, batch.greatest], batch.bins_low, batch.bins_high)
        with np.errstate(all="ignore"):
            start = self._start(batch, self.width)
            bottom, top = np.floor((np.array([least, greatest]) - start) / self.width + self.shift)
        resolved = (bottom < top) | (least == greatest) | batch.in_patches | self.allows_one_bin

        def cause(n: int) -> str:
            found = f"bin_width={self.width:g} puts the values, {least[n]:g} to {greatest[n]:g},"
            if top[n] == bottom[n] < MAX_LEVELS and np.isfinite(top[n]):
                return f"{found} into one bin; choose a narrower one"
            return f"{found} into more than {MAX_LEVELS:,} levels; choose a wider one"

        batch.refuse(~((top >= 0) & (top < MAX_LEVELS) & resolved), cause)
        return top.astype(np.int64) + 1

    def _start(self, batch: Batch, width: float) -> PerVolume | float:
        return width * np.floor(batch.bins_low / width) if self.start is None else self.start


def histograms(batch: Batch, binning: Binning) -> Iterator[NDArray[np.int64]]:
    """The counts of each level in more and more of the planes, and last in all of them.

    The first eighth, in the middle, settles most questions.
    """
    if (binning, None) in batch._histograms:
        yield batch._histograms[binning, None]
        return
    backend, (first, stop) = batch.backend, (batch.roi_box[0].start, batch.roi_box[0].stop)
    middle, reach = (first + stop) // 2, (stop - first) // 16
    low, high = middle - reach, middle + reach + 1
    spans = [(low, high), (high, high + 2 * reach), (high + 2 * reach, stop), (first, low)]
    if batch.is_packed or batch.voxels.max() < _WORTH_PARTS:
        spans = [(first, stop)]

    def histogram(planes: slice) -> NDArray[np.int64]:
        return to_host(backend.histogram(batch.quantized(planes, bins), bins.top + 1))

    counts: Any = 0
    for span in [(start, end) for start, end in spans if start < end]:
        if (binning, span) not in batch._histograms:
            bins, slabs = binning.bins(batch), batch.slabs(span=slice(*span), effort=LIGHT)
            batch._histograms[binning, span] = summed(backend.map(histogram, slabs))
        yield (counts := counts + batch._histograms[binning, span])


def whole_histogram(batch: Batch, binning: Binning, quantized: Volumes) -> NDArray[np.int64]:
    """The counts of each level in all the planes, which `histograms` then need not take again."""
    if (binning, None) not in batch._histograms:
        levels = int(binning.counts(batch).max())
        batch._histograms[binning, None] = to_host(batch.backend.histogram(quantized, levels))
    return batch._histograms[binning, None]


def one_bin_dominates(batch: Batch, binning: Binning) -> NDArray[np.bool_]:
    """Which varied regions have nearly all of their voxels in one level."""
    for counts in histograms(batch, binning):
        elsewhere = counts.sum(axis=1) - counts.max(axis=1)
        few = elsewhere < (1 - _DOMINANT_SHARE) * batch.voxels - 1e-6
        suspects = few & (batch.least < batch.greatest) & (counts.shape[1] > 1)
        if not suspects.any():
            break
    return suspects
