"""A stack that was checked, with the grey scale of each of its volumes."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import layout_of
from gpuvoltex.backends.protocol import Bins, PerVolume
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.errors import EMPTY_MASK, INFINITE, EmptyRegion
from gpuvoltex.regions.stack import Stack, ValueStats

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
        if stack.morphological_mask is not None:
            stack.refuse(voxels == 0, "resegmentation leaves no voxel in the region", EmptyRegion)
        stack.refuse(voxels == 0, lambda n: "its whole region is NaN" if nans[n] else EMPTY_MASK)
        stack.refuse(np.maximum(-least, greatest) > _LARGEST_VALUE, "it has values past 1e300")
        given = {part.name: getattr(stack, part.name) for part in fields(Stack) if part.init}
        return cls(
            **given,
            least=least,
            greatest=greatest,
            voxels=voxels,
            low=least,
            high=greatest,
            bins_low=least,
            bins_high=greatest,
            strays=np.zeros(len(stack), np.int64),
            segmented=np.zeros(len(stack), bool),
        )

    def centroids(self) -> NDArray[np.float64]:
        """(n, 3): the mean index of each region's voxels in its preprocessed scan."""
        assert self.corners is not None
        if self.mask is None:
            return self.corners + (layout_of(self.values).shapes - 1) / 2
        voxels = self.voxels.astype(np.int64)[:, None]
        return (self.extents()[..., 2] + self.corners * voxels) / voxels

    def unit(self, planes: slice) -> Array:
        return self.backend.rescale(self.values_in(planes), self.low, self.high)

    def quantized(self, planes: slice, bins: Bins) -> Array:
        return self.backend.quantize(self.values_in(planes), self.mask_in(planes), bins)
