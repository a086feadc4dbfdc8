"""A stack that was checked, with the grey scale of each of its volumes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuvoltex.backends.protocol import Bins, PerVolume
from gpuvoltex.core.arrays import Array
from gpuvoltex.texture.ranks import percentiles_of
from gpuvoltex.texture.stack import Stack, Survey

INFINITE = "it holds infinite values; clip them or make them NaN"
_LARGEST_VALUE = 1e300


@dataclass(frozen=True)
class Batch(Stack):
    least: PerVolume
    greatest: PerVolume
    voxels: PerVolume
    low: PerVolume
    high: PerVolume
    in_patches: bool = False
    """Whether the grey scales are those of whole scans, which were checked against the bins."""

    @classmethod
    def checked(
        cls,
        stack: Stack,
        survey: Survey,
        value_range: tuple[float, float] | None = None,
        percentiles: tuple[float, float] | None = None,
        of_scans: Sequence[tuple[float, float]] = (),
    ) -> "Batch":
        least, greatest, voxels, nans, infinities = survey
        stack.refuse(infinities > 0, INFINITE)
        stack.refuse((voxels == 0) & (nans > 0), "its whole region is NaN")
        stack.refuse(voxels == 0, "the mask is empty")
        stack.refuse(np.maximum(-least, greatest) > _LARGEST_VALUE, "it has values past 1e300")
        low, high = least, greatest
        if of_scans:
            low, high = np.transpose(of_scans)
        elif value_range:
            low, high = (np.full(len(stack), end) for end in value_range)
        elif percentiles:
            low, high = percentiles_of(stack, voxels, percentiles).T
        source = stack.backend, stack.names, stack.values, stack.mask, stack.core
        return cls(
            *source, least, greatest, voxels, low, high, bool(of_scans), outline=stack.outline
        )

    def unit(self, planes: slice, axis: int = 0) -> Array:
        return self.backend.rescale(self.values_in(planes, axis), self.low, self.high)

    def quantized(self, planes: slice, bins: Bins) -> Array:
        return self.backend.quantize(self.values_in(planes), self.mask_in(planes), bins)
