"""The six features of the intensity-volume histogram."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import flat, shaped_like
from gpuvoltex.core.constants import LEVEL_SHIFT
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.ibsi.distributions import Distributions
from gpuvoltex.features.matrices import Floats

TAGS = tuple(f"ivh_{name}" for name in "v10 v90 i10 i90 diff_v10_v90 diff_i10_i90".split())
_TENTHS = np.array([[1], [9]])


@dataclass(frozen=True)
class IntensitySteps:
    """The histogram's steps: a width, a number of levels, or else the values' own."""

    width: float | None = None
    levels: int | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """Those of resegmentation, which stand in for the region's extremes."""

    def features(self, batch: Batch, values: Distributions) -> Floats:
        low, high = (
            np.full(len(batch), end) if math.isfinite(end) and not self.levels else own
            for end, own in zip(self.bounds, (batch.least, batch.greatest), strict=True)
        )
        # With this value, the voxels at or above it become more than 10%, or 90%, of the region.
        crossing = values.at(batch.voxels - batch.voxels * _TENTHS // 10 - 1)
        if self.levels or self.width:
            width = self.width or (high - low) / (self.levels or 1)
            top = (
                self.levels - 1
                if self.levels
                else np.maximum(np.ceil((high - low) / width - LEVEL_SHIFT) - 1, 0)
            )
            thresholds = low + (np.ceil(top * _TENTHS / 10) - LEVEL_SHIFT) * width
            step = np.minimum(
                np.nan_to_num(np.floor((crossing - low) / width + LEVEL_SHIFT)) + 1, top
            )
            i10, i90 = step + 1 if self.levels else low + (step + 0.5) * width
        else:
            thresholds = low + (high - low) * _TENTHS / 10
            i10, i90 = np.minimum(crossing + _are_whole(batch), high)
        v10, v90 = (
            own.voxels / batch.voxels
            for own in values.sums(*((0, own, np.inf) for own in thresholds))
        )
        return np.array([v10, v90, i10, i90, v10 - v90, i10 - i90])


def _are_whole(batch: Batch) -> NDArray[np.bool_]:
    whole: Any = np.ones(len(batch), bool)
    if batch.values.dtype.kind != "f":
        return whole
    for planes in (
        batch.slabs() if ((batch.least % 1 == 0) & (batch.greatest % 1 == 0)).any() else ()
    ):
        values = batch.values_in(planes)
        parts = shaped_like(values, abs(flat(values) - batch.backend.xp.rint(flat(values))))
        whole &= batch.backend.value_stats(parts, batch.mask_in(planes))[:, 1] <= 0
    return whole & (batch.least % 1 == 0) & (batch.greatest % 1 == 0)
