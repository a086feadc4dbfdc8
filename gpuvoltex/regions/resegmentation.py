"""Narrowing a region to the voxels whose values belong in it, as IBSI's resegmentation does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, to_device_of
from gpuvoltex.core.checks import interval, real_number
from gpuvoltex.core.denormals import as_float64, comparable
from gpuvoltex.core.errors import INFINITE
from gpuvoltex.core.paging import sweep, voxelwise

_OPEN = -math.inf, math.inf
_ROUNDING = 1e-13
"""A voxel that lies just at the outliers' bound, as all of a flat region do, stays in."""


@dataclass(frozen=True)
class Resegmentation:
    """False if it keeps every voxel."""

    bounds: tuple[float, float] = _OPEN
    deviations: float | None = None

    @classmethod
    def checked(cls, resegment: Any, outliers: Any) -> "Resegmentation":
        if np.shape(resegment) == (2,):
            resegment = [
                far if end is None else end for end, far in zip(resegment, _OPEN, strict=True)
            ]
        return cls(
            _OPEN if resegment is None else interval("resegment", resegment, _OPEN),
            None if outliers is None else real_number("outliers", outliers),
        )

    def __bool__(self) -> bool:
        return self != Resegmentation()

    def region(self, values: Array, morphological_mask: Array) -> Array:
        """The range goes first, and outliers are judged among the voxels that it leaves."""
        region = _within(values, morphological_mask, *self.bounds)
        if self.deviations is None:
            return region
        count, mean, squares = 0, 0.0, 0.0
        for planes in sweep(values, region):  # Chan's merging of the pieces' means and squares.
            if len(part := as_float64(values[planes][region[planes]])):
                with np.errstate(invalid="ignore"):
                    own_mean = float(part.sum()) / len(part)
                    part -= own_mean
                    part *= part
                shift, share = own_mean - mean, len(part) / (count + len(part))
                squares += float(part.sum()) + shift * shift * count * share
                count, mean = count + len(part), mean + shift * share
        if not math.isfinite(mean):
            raise ValueError(INFINITE)
        reach = self.deviations * math.sqrt(squares / max(count, 1))
        reach += _ROUNDING * (reach + abs(mean))
        return _within(values, region, mean - reach, mean + reach)


def _within(values: Array, region: Array, low: float, high: float) -> Array:
    def kept(some: Array, inside: Array) -> Array:
        some = comparable(some)
        # NumPy's own scalars, or the bounds would be rounded to the values' type.
        return to_device_of(some, inside) & (some >= np.float64(low)) & (some <= np.float64(high))

    return voxelwise(kept, values, region)
