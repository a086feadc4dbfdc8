"""Bringing a volume to another voxel size, on IBSI's grid, which shares the volume's centre."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core import paging
from gpuvoltex.core.arrays import Array, check_sides, to_host
from gpuvoltex.core.checks import choice, real_number
from gpuvoltex.core.memory import physical_memory
from gpuvoltex.core.regions import Box, grown_box
from gpuvoltex.core.slabs import split
from gpuvoltex.preprocess.spacing import Spacing
from gpuvoltex.texture.batch import INFINITE

_ORDERS = {"linear": 1, "cubic": 3}
_SPLINE_REACH = 28
"""Voxels beyond which a cubic spline's weights are below float64's last digit."""
_ROUNDING = 1e-5
"""Headers hold voxel sizes in float32, which must not add a plane or decide a mask's edge."""


@dataclass(frozen=True)
class Resampling:
    sizes: tuple[float | None, ...]
    order: int

    @classmethod
    def checked(cls, resample: Any, interpolation: str) -> "Resampling | None":
        order = _ORDERS[choice("interpolation", interpolation, _ORDERS)]
        if resample is None:
            return None
        sizes = [resample] * 3 if np.ndim(resample) == 0 else list(resample)
        if len(sizes) != 3:
            raise ValueError(f"resample must be one voxel size or (z, y, x), not {resample!r}")
        return cls(tuple(None if s is None else real_number("resample", s) for s in sizes), order)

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
        first, last = (ends - self.starts) / self.steps
        return grown_box(
            tuple(map(slice, map(math.floor, first), map(math.ceil, last))), (1, 1, 1), self.shape
        )

    def values(self, source: Array, box: Box) -> Array:
        def part(values: NDArray[Any], sample: Callable[..., NDArray[Any]]) -> NDArray[Any]:
            from scipy import ndimage

            unknown = np.isnan(values)
            if np.isinf(values).any():
                raise ValueError(INFINITE)
            if not unknown.any():
                return sample(values, self.order)
            nearest = ndimage.distance_transform_edt(unknown, None, False, True)
            resampled = sample(values[tuple(nearest)], self.order)
            return np.where(sample(unknown, 1) > 0.5 + _ROUNDING, np.nan, resampled)

        return self._made(source, box, _SPLINE_REACH if self.order == 3 else 1, part)

    def region(self, labels: Array, box: Box, label: int | None) -> Array:
        """The voxels that are at least half inside."""

        def part(some: NDArray[Any], sample: Callable[..., NDArray[Any]]) -> NDArray[Any]:
            return sample(some != 0 if label is None else some == label, 1) >= 0.5 - _ROUNDING

        return self._made(labels, box, 1, part)

    def _made(self, source: Array, box: Box, reach: int, part: Callable[..., Array]) -> Array:
        from scipy import ndimage

        shape = tuple(span.stop - span.start for span in box)
        check_sides(shape, "the resampled volume")

        def planes(span: slice) -> NDArray[Any]:
            size = span.stop - span.start, *shape[1:]
            first = self.starts + self.steps * [span.start, box[1].start, box[2].start]
            last = first + self.steps * np.subtract(size, 1)
            needed = tuple(
                slice(math.floor(a), math.ceil(b) + 1) for a, b in zip(first, last, strict=True)
            )
            read = grown_box(needed, [reach] * 3, source.shape)
            offset = first - [along.start for along in read]

            def sample(values: NDArray[Any], order: int) -> NDArray[Any]:
                # A full matrix, as SciPy warns of a diagonal one.
                matrix = np.diag(self.steps)
                return ndimage.affine_transform(
                    values.astype(float), matrix, offset, size, order=order, mode="nearest"
                )

            made = part(to_host(source[read]), sample)
            paging.release(source)
            return made

        if paging.is_paged(source) and math.prod(shape) > paging.PIECE_VOXELS:
            spans = split(box[0], paging.PIECE_VOXELS // 4 // math.prod(shape[1:]))
            return paging.spool(shape, ((z.start - box[0].start, 0, planes(z)) for z in spans))
        if 8 * math.prod(shape) > physical_memory() // 2:
            raise ValueError(f"resampling would give {shape} voxels, which memory does not hold")
        return planes(box[0])
