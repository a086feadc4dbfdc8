"""Narrowing a region to the voxels whose values belong in it, as IBSI's resegmentation does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, beside
from gpuvoltex.core.checks import interval, real_number
from gpuvoltex.core.paging import sweep, voxelwise
from gpuvoltex.texture.batch import INFINITE

_OPEN = -math.inf, math.inf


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

    def region(self, values: Array, outline: Array) -> Array:
        """The range goes first, and outliers are judged among the voxels that it leaves."""
        region = _within(values, outline, *self.bounds)
        if self.deviations is None or not (count := sum(map(len, _planes(values, region)))):
            return region
        # Plane by plane, so that the sums are the same whether or not the volume is on disk.
        pivot = next(float(part[0]) for part in _planes(values, region) if len(part))
        with np.errstate(invalid="ignore"):
            mean = (
                pivot + sum(float((part - pivot).sum()) for part in _planes(values, region)) / count
            )
        if not math.isfinite(mean):
            raise ValueError(INFINITE)
        squares = sum(
            float(((part - mean) * (part - mean)).sum()) for part in _planes(values, region)
        )
        reach = self.deviations * math.sqrt(squares / count)
        return _within(values, region, mean - reach, mean + reach)


def _within(values: Array, region: Array, low: float, high: float) -> Array:
    def kept(some: Array, inside: Array) -> Array:
        # NumPy's own scalars, or the bounds would be rounded to the values' type.
        return beside(some, inside) & (some >= np.float64(low)) & (some <= np.float64(high))

    return voxelwise(kept, values, region)


def _planes(values: Array, region: Array) -> Iterator[Array]:
    for span in sweep(values, region):
        for z in range(span.start, span.stop):
            yield values[z][region[z]].astype(np.float64)
