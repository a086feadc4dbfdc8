"""Narrowing a region to the voxels whose values belong in it, as IBSI's resegmentation does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import Volumes, flat, starts_of
from gpuvoltex.backends.protocol import PerVolume
from gpuvoltex.core.arrays import Array, to_device_of
from gpuvoltex.core.checks import interval, real_number
from gpuvoltex.core.denormals import as_float64, comparable
from gpuvoltex.core.errors import INFINITE
from gpuvoltex.regions.stack import LIGHT, Stack, beside_voxels, voxel_by_voxel

_OPEN = -math.inf, math.inf
_ROUNDING = 1e-13
"""A voxel that lies just at the outliers' bound, as all of a flat region do, stays in."""


@dataclass(frozen=True)
class Resegmentation:
    """False if it keeps every voxel."""

    bounds: tuple[float, float] = _OPEN
    deviations: tuple[float, float] | None = None
    """From the mean."""
    shares: tuple[float, float] | None = None
    """Of the greatest value."""

    @classmethod
    def checked(cls, resegment: Any, outliers: Any) -> "Resegmentation":
        if np.shape(resegment) == (2,):
            resegment = [
                far if end is None else end for end, far in zip(resegment, _OPEN, strict=True)
            ]
        reach = None if outliers is None else real_number("outliers", outliers)
        return cls(
            _OPEN if resegment is None else interval("resegment", resegment, _OPEN),
            None if reach is None else (-reach, reach),
        )

    def __bool__(self) -> bool:
        return self != Resegmentation()

    def applied(self, stack: Stack) -> Stack:
        """The range goes first, and outliers are judged among the voxels that it leaves."""
        if not self:
            return stack
        known = (
            stack.without_nan() if stack.mask is None or stack.values.dtype.kind == "f" else stack
        )
        stack = replace(known, morphological_mask=known.mask, are_tight=False)
        if self.bounds != _OPEN:
            stack = _within(stack, *np.reshape(self.bounds, (2, 1)))
        if self.shares:
            stack = _within(stack, *_scaled(self.shares, stack.value_stats().greatest))
        if self.deviations is None:
            return stack
        means, deviations = means_and_deviations(stack)
        stack.refuse(~np.isfinite(means), INFINITE)
        below, above = _scaled(self.deviations, deviations)
        below = below - _ROUNDING * (abs(below) + abs(means))
        above = above + _ROUNDING * (abs(above) + abs(means))
        return _within(stack, means + below, means + above)


def _scaled(ends: tuple[float, float], factors: PerVolume) -> list[PerVolume]:
    """An open end stays open."""
    return [end * (factors if math.isfinite(end) else np.ones(len(factors))) for end in ends]


def _within(stack: Stack, low: PerVolume, high: PerVolume) -> Stack:
    least, most = (beside_voxels(stack.backend, stack.values, bound) for bound in (low, high))

    def kept(values: Array, inside: Array) -> Array:
        values = comparable(values)
        return to_device_of(values, inside) & (values >= least) & (values <= most)

    return replace(stack, mask=voxel_by_voxel(kept, stack.values, stack.mask))


def means_and_deviations(stack: Stack) -> tuple[PerVolume, PerVolume]:
    backend, voxels = stack.backend, stack.value_stats().voxels.clip(min=1)

    def average(term: Callable[[Volumes, Array], Array]) -> PerVolume:
        def part(planes: slice) -> PerVolume:
            values, inside = stack.values_in(planes), flat(stack.mask_in(planes))
            with np.errstate(invalid="ignore", over="ignore"):
                terms = backend.xp.where(inside, term(values, as_float64(flat(values))), 0.0)
                return backend.segment_sums([terms], starts_of(values))[0]

        return sum(backend.map(part, stack.slabs(effort=LIGHT))) / voxels

    means = average(lambda _, values: values)
    variances = average(
        lambda slab, values: np.square(values - beside_voxels(backend, slab, means))
    )
    return means, np.sqrt(variances)
