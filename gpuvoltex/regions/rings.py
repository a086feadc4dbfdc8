"""The shell of voxels that lie within some distances of a region's surface."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import flat, layout_of, shaped_like
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.boxes import sides_of
from gpuvoltex.core.checks import interval
from gpuvoltex.core.constants import MAX_FILTER_REACH, NEAREST
from gpuvoltex.core.errors import EmptyRegion
from gpuvoltex.regions.stack import Stack

_ROUNDING = 1 + 1e-6
"""A voxel at just the distance counts as within it."""


@dataclass(frozen=True)
class Ring:
    inner: float
    outer: float
    """In millimetres, and negative inside the region."""

    @classmethod
    def checked(cls, ring: Any) -> "Ring | None":
        return None if ring is None else cls(*interval("ring", ring))

    def margin(self, spacing: Sequence[float]) -> list[int]:
        """How far it may lie beyond the region's box. The surface itself needs one voxel."""
        if max(-self.inner, self.outer) > MAX_FILTER_REACH * min(spacing):
            raise ValueError(
                f"ring would reach past the limit of {MAX_FILTER_REACH:,} voxels; it is in"
                " millimetres"
            )
        return [max(_steps(self.outer, size), 1) for size in spacing]

    def applied(self, stack: Stack) -> Stack:
        """The volumes have one spacing."""
        mask = stack.mask_in(slice(None))
        ring = _grown(stack, mask, self.outer) & ~_grown(stack, mask, self.inner)
        stack = replace(stack, mask=shaped_like(mask, ring), roi_boxes=None)
        tight = stack.extents()[..., :2]
        stack.refuse(sides_of(tight)[:, 0] <= 0, "no voxel lies in its ring", EmptyRegion)
        return replace(stack, roi_boxes=tight, margin=None)


def _steps(distance: float, size: float) -> int:
    return math.floor(distance * _ROUNDING / size)


def _grown(stack: Stack, mask: Array, distance: float) -> Array:
    """Flat: the voxels whose centres lie within this distance of one of the region's.

    For a negative distance, those further than that from every voxel outside it.
    """
    if not distance:
        return flat(mask)
    backend, spacing = stack.backend, (stack.spacings and stack.spacings[0]) or (1, 1, 1)
    seeds = flat(mask) if distance > 0 else ~flat(mask)
    squares = shaped_like(mask, backend.xp.where(seeds, np.float32(0), np.float32(np.inf)))
    for axis, (size, sides) in enumerate(zip(spacing, layout_of(mask).shapes.T, strict=True)):
        reach = _steps(abs(distance), size)
        taps = (np.arange(-reach, reach + 1) * size / distance).astype(np.float32) ** 2
        squares = backend.slide(squares, axis, 0 * sides - reach, sides, taps, NEAREST, True)
    is_near = flat(squares) <= _ROUNDING**2
    return is_near if distance > 0 else ~is_near
