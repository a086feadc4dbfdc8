"""Choosing the range of values that each region's levels and unit scale span."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.core.checks import interval
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.ranks import percentiles_of
from gpuvoltex.features.strays import without_strays
from gpuvoltex.regions.scans import ScanScale

EXTREMES = 0.0, 100.0


@dataclass(frozen=True)
class GreyScale:
    value_range: tuple[float, float] | None = None
    percentiles: tuple[float, float] | None = None
    clips_strays: bool = True
    """Whether strays are left out of the extremes, which serve when neither of the above does."""

    @classmethod
    def checked(cls, value_range: Any, percentiles: Any, clips_strays: bool = True) -> "GreyScale":
        return cls(
            None if value_range is None else interval("value_range", value_range),
            None if percentiles is None else interval("percentiles", percentiles, EXTREMES),
            clips_strays,
        )

    def for_filtered_images(self) -> "GreyScale":
        """A `value_range` is in the original's units, which filters do not keep."""
        return replace(self, value_range=None)

    def applied(self, batch: Batch) -> Batch:
        """From a batch whose grey scales are its regions' extremes."""
        if self.value_range:
            low, high = (np.full(len(batch), end) for end in self.value_range)
        elif self.percentiles not in (None, EXTREMES):
            low, high = percentiles_of(batch, batch.voxels, self.percentiles).T
        else:
            return without_strays(batch) if self.clips_strays and not self.percentiles else batch
        return replace(batch, low=low, high=high, bins_low=low, bins_high=high)


def on_scales_of_scans(patches: Batch, scales: Sequence[ScanScale]) -> Batch:
    columns: dict[str, Any] = dict(
        zip(ScanScale._fields, map(np.array, zip(*scales, strict=True)), strict=True)
    )
    return replace(patches, in_patches=True, **columns)
