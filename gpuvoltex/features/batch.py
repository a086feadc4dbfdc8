"""A stack that was checked, with the grey scale of each of its volumes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.protocol import Bins, PerVolume
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.errors import INFINITE
from gpuvoltex.features.stack import Stack, ValueStats

_LARGEST_VALUE = 1e300


@dataclass(frozen=True)
class Batch(Stack):
    least: PerVolume
    greatest: PerVolume
    voxels: PerVolume
    low: PerVolume
    high: PerVolume
    bins_low: PerVolume
    bins_high: PerVolume
    """The grey scale for bins of one width, which clip no strays."""
    strays: NDArray[np.int64]
    """How many voxels lie beyond the default grey scale."""
    segmented: NDArray[np.bool_]
    """Whether each is a patch of a scan that is segmented."""
    in_patches: bool = False
    """Whether the grey scales are those of whole scans, which were checked against the bins."""
    _histograms: dict[Any, NDArray[np.int64]] = field(default_factory=dict, init=False)

    @classmethod
    def checked(cls, stack: Stack, value_stats: ValueStats) -> "Batch":
        """Its grey scales are its regions' extremes."""
        least, greatest, voxels, nans, infinities = value_stats
        stack.refuse(infinities > 0, INFINITE)
        stack.refuse((voxels == 0) & (nans > 0), "its whole region is NaN")
        stack.refuse(voxels == 0, "the mask is empty")
        stack.refuse(np.maximum(-least, greatest) > _LARGEST_VALUE, "it has values past 1e300")
        source = stack.backend, stack.names, stack.values, stack.mask, stack.roi_box
        scales = least, greatest, least, greatest
        strays, segmented = np.zeros(len(stack), np.int64), np.zeros(len(stack), bool)
        return cls(
            *source,
            least,
            greatest,
            voxels,
            *scales,
            strays,
            segmented,
            morphological_mask=stack.morphological_mask,
            spacings=stack.spacings,
            roi_boxes=stack.roi_boxes,
        )

    def unit(self, planes: slice) -> Array:
        return self.backend.rescale(self.values_in(planes), self.low, self.high)

    def quantized(self, planes: slice, bins: Bins) -> Array:
        return self.backend.quantize(self.values_in(planes), self.mask_in(planes), bins)
