"""Bringing a volume to another voxel size, on IBSI's grid, which shares the volume's centre."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core import paging
from gpuvoltex.core.arrays import Array, check_sides, on_device, to_device_of, to_host
from gpuvoltex.core.boxes import Box, grown_box, whole_box
from gpuvoltex.core.checks import choice, per_axis, real_number
from gpuvoltex.core.denormals import as_float64
from gpuvoltex.core.errors import INFINITE
from gpuvoltex.core.limits import memory_limit
from gpuvoltex.core.slabs import relative, split
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.regions.spacing import Spacing, VoxelSize, alike, spelled

_ORDERS = {"linear": 1, "cubic": 3}
_COARSEST = 2 + 1e-5
_SPLINE_REACH = 28
"""Voxels beyond which a cubic spline's weights are below float64's last digit."""
_ROUNDING = 1e-5
"""Headers hold voxel sizes in float32, which must not add a plane or decide a mask's edge."""
_TILE = 2**16
"""Voxels made at a time, which stay in the cache."""
_TILE_IN_REACHES = 12
"""A tile is at least this thick, beside which its halo is a small cost."""
_REPEATED = 14
"""Beyond so many copies of an edge, the spline cannot tell that they stop."""
_Sampler = Callable[[Array, int], Array]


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

    def needed(self, shape: Sequence[int], spacing: Spacing | None) -> "Resampling | None":
        """What this comes to for one scan; None if that stays as it is."""
        if not self.to_a_model:
            return self
        if spacing is None:
            return None
        sizes = tuple(
            None if size is None or side == 1 or alike(own, size) else size
            for size, own, side in zip(self.sizes, spacing, shape, strict=True)
        )
        if any(size and own > _COARSEST * size for size, own in zip(sizes, spacing, strict=True)):
            raise ValueError(
                f"its voxels of {spelled(spacing)} mm are over twice as coarse as the model's"
                f" {spelled(self.sizes)} mm, so the detail that the model needs is not there; train"
                " with a coarser resample"
            )
        return replace(self, sizes=sizes) if any(sizes) else None

    def cautions(self, spacing: Spacing | None) -> tuple[str, ...]:
        """For a scan of this spacing, which needs this."""
        if not (self.to_a_model and spacing):
            return ()
        sizes = (size or own for size, own in zip(self.sizes, spacing, strict=True))
        return (
            f"it was resampled to the model's voxel size ({spelled(spacing)} to {spelled(sizes)}"
            " mm)",
        )

    def grid(self, shape: Sequence[int], spacing: Spacing | None) -> "Grid":
        if spacing is None:
            raise ValueError("resample needs the voxel size, and this volume has none")
        z, y, x = (size or own for size, own in zip(self.sizes, spacing, strict=True))
        steps = np.divide((z, y, x), spacing)
        steps[abs(steps - 1) < _ROUNDING] = 1
        sides = np.ceil(np.divide(shape, steps) * (1 - _ROUNDING)).clip(max=2**62).astype(int)
        starts = (np.subtract(shape, 1) - steps * (sides - 1)) / 2
        return Grid(tuple(sides.tolist()), (z, y, x), starts, steps, self.order)


@dataclass(frozen=True)
class Grid:
    """Its index i lies at `starts + i * steps` in the source. Any box of it can be made alone."""

    shape: tuple[int, ...]
    spacing: Spacing
    starts: NDArray[np.float64]
    steps: NDArray[np.float64]
    order: int

    def covering(self, box: Box) -> Box:
        """All that the voxels of this box of the source may reach."""
        ends = np.array([(span.start - 1, span.stop) for span in box]).T
        first, last = self.from_source(ends)
        return grown_box(
            tuple(map(slice, map(math.floor, first), map(math.ceil, last))), (1, 1, 1), self.shape
        )

    def to_source(self, indices: NDArray[Any], axis: int) -> NDArray[np.float64]:
        return self.starts[axis] + indices * self.steps[axis]

    def from_source(self, voxels: NDArray[Any]) -> NDArray[np.float64]:
        return (voxels - self.starts) / self.steps

    def values(self, source: Array, box: Box) -> Array:
        def part(values: Array, sample: _Sampler) -> Array:
            if values.dtype.kind != "f" or (abs(values) < np.inf).all():
                return sample(values, self.order)
            from scipy import ndimage

            values = to_host(values)
            if np.isinf(values).any():
                raise ValueError(INFINITE)
            unknown = np.isnan(values)
            nearest = ndimage.distance_transform_edt(unknown, None, False, True)
            resampled = sample(values[tuple(nearest)], self.order)
            return np.where(sample(unknown, 1) > 0.5 + _ROUNDING, np.nan, resampled)

        return self._made(source, box, _SPLINE_REACH if self.order == 3 else 1, part)

    def region(self, labels: Array, box: Box, label: int | None) -> Array:
        """The voxels that are at least half inside."""

        def part(some: Array, sample: _Sampler) -> Array:
            return sample(some != 0 if label is None else some == label, 1) >= 0.5 - _ROUNDING

        return self._made(labels, box, 1, part)

    def nearest(self, labels: Array) -> Array:
        return self._made(labels, whole_box(self.shape), 1, lambda some, sample: sample(some, 0))

    def _made(self, source: Array, box: Box, reach: int, part: Callable[..., Array]) -> Array:
        shape = tuple(span.stop - span.start for span in box)
        check_sides(shape, "the resampled volume")
        # The axes that shrink most go first, which leaves the least to do for the others.
        axes = [axis for axis in np.argsort(-self.steps, kind="stable") if self.steps[axis] != 1]

        def tile(spans: tuple[slice, slice]) -> Array:
            wanted = *spans, box[2]
            places = [self.to_source(np.r_[along], axis) for axis, along in enumerate(wanted)]
            needed = tuple(slice(math.floor(at[0]), math.ceil(at[-1]) + 1) for at in places)
            read = grown_box(
                needed, [reach if axis in axes else 1 for axis in range(3)], source.shape
            )

            def sample(values: Array, order: int) -> Array:
                # Along an axis that is kept, only the filling of NaN reads the halo.
                values = values[
                    *(slice(None) if n in axes else relative(wanted[n], read[n]) for n in range(3))
                ]
                for axis in axes:
                    values = _ALONG_AN_AXIS[order](values, places[axis] - read[axis].start, axis)
                return values

            made = part(source[read], sample)
            paging.release(source)
            return made

        voxels, plane = math.prod(shape), math.prod(shape[1:])
        if paging.is_paged(source) and voxels > paging.PIECE_VOXELS:
            spans = split(box[0], paging.PIECE_VOXELS // 4 // plane)
            return paging.spool(
                shape, ((z.start - box[0].start, 0, tile((z, box[1]))) for z in spans)
            )
        if 8 * voxels > memory_limit() // 2:
            raise ValueError(f"resampling would give {shape} voxels, which memory does not hold")
        if on_device(source) or voxels <= _TILE:
            return tile((box[0], box[1]))
        depth = min(_TILE_IN_REACHES * reach, shape[0])
        height = max(_TILE // (depth * shape[2]), _TILE_IN_REACHES * reach)
        depth = max(depth, _TILE // (min(height, shape[1]) * shape[2]))
        tiles, whole = list(product(split(box[0], depth), split(box[1], height))), None
        for (z, y), made in zip(tiles, threaded_map(tile, tiles), strict=True):
            whole = np.empty(shape, made.dtype) if whole is None else whole
            whole[relative(z, box[0]), relative(y, box[1])] = made
        return whole


def _taken(values: Array, indices: NDArray[Any], axis: int) -> Array:
    """Edges are repeated."""
    within = indices.clip(0, values.shape[axis] - 1).astype(np.intp)
    return values.take(to_device_of(values, within), axis=axis)


def _across(weights: NDArray[Any], axis: int) -> NDArray[Any]:
    return weights.reshape(-1, *[1] * (2 - axis))


def _nearest(values: Array, places: NDArray[np.float64], axis: int) -> Array:
    return _taken(values, np.floor(places + 0.5), axis)


def linear(values: Array, places: NDArray[np.float64], axis: int) -> Array:
    """As a step from one neighbour towards the other, so that a plateau stays exactly flat."""
    before = as_float64(_taken(values, np.floor(places), axis))
    result = as_float64(_taken(values, np.ceil(places), axis))
    result -= before
    result *= to_device_of(values, _across(places % 1, axis))
    result += before
    return result


def _cubic(values: Array, places: NDArray[np.float64], axis: int) -> Array:
    from scipy import ndimage

    padded = _taken(to_host(values), np.arange(-_REPEATED, values.shape[axis] + _REPEATED), axis)
    pivot = float(padded.flat[0])  # Without it, a constant would pick up rounding.
    knots = ndimage.spline_filter1d(np.subtract(padded, pivot, dtype=np.float64), axis=axis)
    t = _across(places % 1, axis)
    weights = (1 - t) ** 3, 4 + 3 * t * t * (t - 2), 4 - 3 * (1 - t) ** 2 * (1 + t), t**3
    taps = (_taken(knots, np.floor(places) + _REPEATED + shift, axis) for shift in (-1, 0, 1, 2))
    return pivot + sum(tap * (weight / 6) for tap, weight in zip(taps, weights, strict=True))


_ALONG_AN_AXIS = {0: _nearest, 1: linear, 3: _cubic}
