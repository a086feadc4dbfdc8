"""The grid that a scan is resampled onto. It is IBSI's, which shares the scan's centre."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core import splines
from gpuvoltex.core.checks import choice, per_axis, real_number
from gpuvoltex.core.orientation import as_decimal
from gpuvoltex.regions.spacing import Spacing, VoxelSize, alike, slice_axis, spelled

NEAREST_VOXEL, LINEAR, CUBIC = 0, 1, 3
REACHES = {NEAREST_VOXEL: 1, LINEAR: 1, CUBIC: splines.REACH + 1}
"""How many voxels beyond its neighbours an interpolation reads."""
ROUNDING = 1e-5
"""Headers hold voxel sizes in float32, which must not add a plane or decide a mask's edge."""
_AS_ASKED = 0.002
"""An axis this near to its new size is left alone, or the grid might shift by half a voxel."""
_ORDERS = {"linear": LINEAR, "cubic": CUBIC}
_COARSEST = 2 + 1e-5


@dataclass(frozen=True, eq=False)
class Grid:
    """Its index i lies at `starts + i * steps` in the scan."""

    shape: tuple[int, ...]
    spacing: Spacing
    starts: NDArray[np.float64]
    steps: NDArray[np.float64]
    order: int
    axes: tuple[int, ...]
    """Those that change. The one that shrinks most is first, which leaves least for the others."""
    cautions: tuple[str, ...] = ()
    nearest_voxels: tuple[NDArray[np.int64], ...] = ()
    """Along each axis, if it is resampled as ITK does: masks then take the nearest voxel, splines
    reflect at the edges, what lies beyond those is 0, and values keep the scan's type."""

    def to_source(self, indices: NDArray[Any], axis: int) -> NDArray[np.float64]:
        return self.starts[axis] + indices * self.steps[axis]

    def from_source(self, voxels: NDArray[Any]) -> NDArray[np.float64]:
        return (voxels - self.starts) / self.steps

    def halo(self, margin: Sequence[int]) -> list[int]:
        """A bound on how far from a region the scan is read, for this margin on the grid."""
        return [
            math.ceil((voxels + 2) * step) + 3 + REACHES[self.order] * (axis in self.axes)
            for axis, (voxels, step) in enumerate(zip(margin, self.steps.tolist(), strict=True))
        ]


@dataclass(frozen=True)
class Resampling:
    sizes: VoxelSize
    order: int
    to_a_model: bool = False
    """Whether the sizes are a model's, which a scan is brought to only if it has to be."""

    @classmethod
    def checked(cls, resample: Any, interpolation: str) -> "Resampling | None":
        order = _ORDERS[choice("interpolation", interpolation, _ORDERS)]
        if resample is None or isinstance(resample, str):
            choice("resample, unless it is a voxel size or None,", resample or "auto", ["auto"])
            return None
        sizes = per_axis("resample", resample, "voxel size")
        return cls(tuple(None if s is None else real_number("resample", s) for s in sizes), order)

    def grid_for(self, shape: tuple[int, ...], spacing: Spacing | None) -> Grid | None:
        """None if a scan of this shape and spacing stays as it is."""
        if spacing is None and not self.to_a_model:
            raise ValueError("resample needs the voxel size, and this volume has none")
        if spacing is None:
            return None
        if self.to_a_model:
            return _grid_of_a_model(shape, spacing, self.sizes, self.order)
        sizes = list(self.sizes)
        if sizes[0] is None and all(sizes[1:]):  # That asks for resampling within the slices.
            sizes.insert(slice_axis(shape, spacing), sizes.pop(0))
        return _grid(shape, spacing, tuple(sizes), self.order)


@lru_cache(2**14)
def _grid(shape: tuple[int, ...], spacing: Spacing, sizes: VoxelSize, order: int) -> Grid:
    z, y, x = (size or own for size, own in zip(sizes, spacing, strict=True))
    steps = np.divide((z, y, x), [*map(as_decimal, spacing)])
    steps[abs(steps - 1) <= _AS_ASKED] = 1
    sides = np.ceil(np.divide(shape, steps) * (1 - ROUNDING)).clip(max=2**62).astype(int)
    starts = (np.subtract(shape, 1) - steps * (sides - 1)) / 2
    axes = tuple(axis for axis in np.argsort(-steps, kind="stable").tolist() if steps[axis] != 1)
    return Grid(tuple(sides.tolist()), (z, y, x), starts, steps, order, axes)


@lru_cache(2**14)
def _grid_of_a_model(
    shape: tuple[int, ...], spacing: Spacing, wanted: VoxelSize, order: int
) -> Grid | None:
    sizes = tuple(
        None if size is None or side == 1 or alike(own, size) else size
        for size, own, side in zip(wanted, spacing, shape, strict=True)
    )
    if any(size and own > _COARSEST * size for size, own in zip(sizes, spacing, strict=True)):
        raise ValueError(
            f"its voxels of {spelled(spacing)} mm are over twice as coarse as the model's"
            f" {spelled(wanted)} mm, so the detail that the model needs is not there; train"
            " with a coarser resample"
        )
    if not any(sizes):
        return None
    grid = _grid(shape, spacing, sizes, order)
    change = f"{spelled(spacing)} to {spelled(grid.spacing)} mm"
    return replace(grid, cautions=(f"it was resampled to the model's voxel size ({change})",))
