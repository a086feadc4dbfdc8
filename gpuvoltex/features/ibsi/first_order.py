"""Statistics of a region's values, and of its levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import offsets_of
from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.denormals import comparable
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion, total
from gpuvoltex.features.matrices import Floats
from gpuvoltex.features.ranks import sorting_dtype

_RANKS, _SPREADS = "mean var skew kurt median min p10 p90 max", "iqr range mad rmad medad cov qcod"
VALUE_TAGS = tuple(f"stat_{name}" for name in f"{_RANKS} {_SPREADS} energy rms".split())
_OF_BINS = "entropy uniformity max_grad max_grad_g min_grad min_grad_g"
LEVEL_TAGS = tuple(f"ih_{name}" for name in f"{_RANKS} mode {_SPREADS} {_OF_BINS}".split())


class _Distributions(NamedTuple):
    """The distinct values of one volume after another, rising, and how many voxels have each."""

    values: Floats
    counts: NDArray[np.int64]
    firsts: NDArray[np.intp]

    def summed(self, terms: Floats) -> Floats:
        return np.add.reduceat(terms, self.firsts)

    def beside_values(self, per_volume: Floats) -> Floats:
        if len(self.firsts) == 1:
            return per_volume
        return np.repeat(per_volume, np.diff(self.firsts, append=len(self.values)))

    def percentiles(self, voxels: Floats, shares: list[float]) -> Floats:
        """As NumPy's linear method gives them."""
        places = np.outer(shares, voxels - 1) / 100
        ranks = np.array([np.floor(places), np.ceil(places)]) + (voxels.cumsum() - voxels)
        below, above = self.values[
            np.searchsorted(self.counts.cumsum(), ranks.astype(int), "right")
        ]
        return below + (above - below) * (places % 1)

    def statistics(self, voxels: Floats) -> dict[str, Floats]:
        least, p10, p25, median, p75, p90, greatest = self.percentiles(
            voxels, [0, 10, 25, 50, 75, 90, 100]
        )
        # About the median, a flat region gives exact zeros and a large offset costs no digits.
        shifted, counts = self.values - self.beside_values(median), self.counts.astype(float)
        shift = self.summed(counts * shifted) / voxels
        deviation = shifted - self.beside_values(shift)
        squares = counts * deviation * deviation
        cubes = squares * deviation
        mean, variance = median + shift, self.summed(squares) / voxels
        middle = counts * (
            (self.values >= self.beside_values(p10)) & (self.values <= self.beside_values(p90))
        )
        in_middle = self.summed(middle)
        middle_shift = self.beside_values(self.summed(middle * shifted) / in_middle)
        varied = least < greatest
        return {
            "mean": mean,
            "var": variance,
            "skew": np.where(varied, self.summed(cubes) / voxels / variance**1.5, 0),
            "kurt": np.where(varied, self.summed(cubes * deviation) / voxels / variance**2 - 3, 0),
            "median": median,
            "min": least,
            "p10": p10,
            "p90": p90,
            "max": greatest,
            "iqr": p75 - p25,
            "range": greatest - least,
            "mad": self.summed(counts * abs(deviation)) / voxels,
            "rmad": self.summed(middle * abs(shifted - middle_shift)) / in_middle,
            "medad": self.summed(counts * abs(shifted)) / voxels,
            "cov": np.where(varied, np.sqrt(variance) / mean, 0),
            "qcod": np.where(p25 < p75, (p75 - p25) / (p75 + p25), 0),
            "energy": (variance + mean**2) * voxels,
            "rms": np.sqrt(variance + mean**2),
        }


def _values_of(batch: Batch) -> _Distributions:
    backend, whole = batch.backend, slice(None)
    values, mask = batch.values_in(whole), batch.mask_in(whole)
    ranked, sizes = backend.sorted_regions(values, mask, sorting_dtype(values.dtype))
    ranked, starts = comparable(ranked), offsets_of(sizes)[:-1]
    is_new = backend.xp.empty(len(ranked), bool)
    is_new[1:] = ranked[1:] != ranked[:-1]
    is_new[backend.asarray(starts)] = True
    places = backend.xp.flatnonzero(is_new)
    distinct, places = to_host(ranked.take(places)).astype(float), to_host(places)
    return _Distributions(
        distinct, np.diff(places, append=len(ranked)), places.searchsorted(starts)
    )


def value_features(region: DiscretisedRegion) -> Columns:
    statistics = _values_of(region.batch).statistics(region.batch.voxels)
    return {"stats": np.array([statistics[tag.removeprefix("stat_")] for tag in VALUE_TAGS])}


def level_features(region: DiscretisedRegion) -> Columns:
    histogram, voxels, tops = region.histogram, region.batch.voxels, region.tops[:, None]
    volume, level = np.nonzero(histogram)
    firsts = np.searchsorted(volume, np.arange(len(histogram)))
    features = _Distributions(level + 1.0, histogram[volume, level], firsts).statistics(voxels)

    bins, share = np.arange(region.levels), histogram / voxels[:, None]
    commonest = histogram == histogram.max(axis=1, keepdims=True)
    from_mean = np.where(commonest, abs(bins + 1 - features["mean"][:, None]), np.inf)
    before, after = np.maximum(bins - 1, 0)[None], np.minimum(bins + 1, tops - 1)
    rise = np.take_along_axis(histogram, after, 1) - np.take_along_axis(histogram, before, 1)
    slope = np.where(bins < tops, rise / np.maximum(after - before, 1), np.nan)
    features |= {
        "mode": from_mean.round(9).argmin(axis=1) + 1.0,
        "entropy": 0 - total(share * np.log2(np.where(share > 0, share, 1))),
        "uniformity": total(share**2),
        "max_grad": np.nanmax(slope, axis=1),
        "max_grad_g": np.nanargmax(slope, axis=1) + 1.0,
        "min_grad": np.nanmin(slope, axis=1),
        "min_grad_g": np.nanargmin(slope, axis=1) + 1.0,
    }
    return {"histogram": np.array([features[tag.removeprefix("ih_")] for tag in LEVEL_TAGS])}
