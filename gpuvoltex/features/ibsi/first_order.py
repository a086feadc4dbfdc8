"""Statistics of a region's values, and of its levels."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex import backends
from gpuvoltex.backends.packed import Layout, offsets_of
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.denormals import as_float64, comparable
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion, total
from gpuvoltex.features.matrices import Floats
from gpuvoltex.features.ranks import sorting_dtype
from gpuvoltex.regions.stack import beside_voxels

_RANKS, _SPREADS = "mean var skew kurt median min p10 p90 max", "iqr range mad rmad medad cov qcod"
VALUE_TAGS = tuple(f"stat_{name}" for name in f"{_RANKS} {_SPREADS} energy rms".split())
_OF_BINS = "entropy uniformity max_grad max_grad_g min_grad min_grad_g"
LEVEL_TAGS = tuple(f"ih_{name}" for name in f"{_RANKS} mode {_SPREADS} {_OF_BINS}".split())


class _Distributions(NamedTuple):
    """The distinct values of one volume after another, rising, and how many voxels have each."""

    backend: Backend
    values: Array
    counts: Array
    """Both are float64, on the backend."""
    edges: NDArray[np.int64]
    """Where each volume's begin, and last their number."""

    def percentiles(self, voxels: Floats, shares: list[float]) -> Floats:
        """As NumPy's linear method gives them."""
        places = np.outer(shares, voxels - 1) / 100
        ranks = np.array([np.floor(places), np.ceil(places)]) + (voxels.cumsum() - voxels)
        found = self.counts.cumsum().searchsorted(self.backend.asarray(ranks), "right")
        below, above = to_host(self.values.take(found))
        return below + (above - below) * (places % 1)

    def statistics(self, voxels: Floats) -> dict[str, Floats]:
        least, p10, p25, median, p75, p90, greatest = self.percentiles(
            voxels, [0, 10, 25, 50, 75, 90, 100]
        )
        # About the median, a flat region gives exact zeros and a large offset costs no digits.
        values, counts = self.values, self.counts
        volumes = Layout.of_segments(np.diff(self.edges)).holding(values)
        beside = partial(beside_voxels, self.backend, volumes)
        shifted = values - beside(median)
        middle = counts * ((values >= beside(p10)) & (values <= beside(p90)))
        shifts, in_middle, middle_shifts = self.backend.segment_sums(
            [counts * shifted, middle, middle * shifted], self.edges
        )

        def terms() -> Iterator[Array]:
            yield counts * abs(shifted)
            yield middle * abs(shifted - beside(middle_shifts / in_middle))
            deviation = shifted - beside(shifts / voxels)
            yield counts * abs(deviation)
            power = counts * deviation
            for _ in range(3):
                yield (power := power * deviation)

        from_median, from_middle, from_mean, *powers = self.backend.segment_sums(
            terms(), self.edges
        )
        mean, (variance, third, fourth) = median + shifts / voxels, powers / voxels
        varied = least < greatest
        return {
            "mean": mean,
            "var": variance,
            "skew": np.where(varied, third / variance**1.5, 0),
            "kurt": np.where(varied, fourth / variance**2 - 3, 0),
            "median": median,
            "min": least,
            "p10": p10,
            "p90": p90,
            "max": greatest,
            "iqr": p75 - p25,
            "range": greatest - least,
            "mad": from_mean / voxels,
            "rmad": from_middle / in_middle,
            "medad": from_median / voxels,
            "cov": np.where(varied, np.sqrt(variance) / mean, 0),
            "qcod": np.where(p25 < p75, (p75 - p25) / (p75 + p25), 0),
            "energy": (variance + mean**2) * voxels,
            "rms": np.sqrt(variance + mean**2),
        }


def _values_of(batch: Batch) -> _Distributions:
    backend, whole = batch.backend, slice(None)
    values, mask = batch.values_in(whole), batch.mask_in(whole)
    ranked, sizes = backend.sorted_regions(values, mask, sorting_dtype(values.dtype))
    ranked, ends = comparable(ranked), backend.asarray(offsets_of(sizes))
    is_new = backend.xp.empty(len(ranked) + 1, bool)
    is_new[1:-1] = ranked[1:] != ranked[:-1]
    is_new[ends] = True
    places = backend.xp.flatnonzero(is_new)
    distinct, counts = (
        as_float64(ranked.take(places[:-1])),
        (places[1:] - places[:-1]).astype(float),
    )
    return _Distributions(backend, distinct, counts, to_host(places.searchsorted(ends)))


def value_features(region: DiscretisedRegion) -> Columns:
    statistics = _values_of(region.batch).statistics(region.batch.voxels)
    return {"stats": np.array([statistics[tag.removeprefix("stat_")] for tag in VALUE_TAGS])}


def level_features(region: DiscretisedRegion) -> Columns:
    histogram, voxels, tops = region.histogram, region.batch.voxels, region.tops[:, None]
    volume, level = np.nonzero(histogram)
    edges, counts = volume.searchsorted(np.arange(len(histogram) + 1)), histogram[volume, level]
    on_host = _Distributions(backends.select("numpy"), level + 1.0, counts.astype(float), edges)
    features = on_host.statistics(voxels)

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
