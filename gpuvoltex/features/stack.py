"""A batch of volumes, read onto a backend slab by slab from wherever they lie."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import Packed, Volumes
from gpuvoltex.backends.protocol import Backend, PerVolume, merge_value_stats
from gpuvoltex.core import paging
from gpuvoltex.core.arrays import Array, working_dtype
from gpuvoltex.core.boxes import Box, projections, whole_box
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.slabs import axis_first, split
from gpuvoltex.regions.spacing import Spacing

WORTH_A_THREAD = 2**17
"""Voxels of light work, below which handing it to another thread costs more than it saves."""
_WORTH_A_LOOK = 2**19
"""Voxels of a box, below which no empty planes are sought in it."""
_THICK_ENOUGH = 16
"""Planes in a slab beside which its halo is a small cost."""
LIGHT = 0.125
"""The effort of one plain pass over the voxels."""


class ValueStats(NamedTuple):
    least: PerVolume
    greatest: PerVolume
    voxels: PerVolume
    nans: PerVolume
    infinities: PerVolume


@dataclass(frozen=True)
class Stack:
    """Values and their bool mask, on the backend unless they are too large.

    Volumes of unequal shapes are `Packed`. They are small, so all their planes are one slab.
    """

    backend: Backend
    names: Sequence[str]
    values: Volumes
    mask: Volumes | None
    roi_box: Box
    """A box that holds every volume's region."""
    morphological_mask: Array | None = field(default=None, kw_only=True)
    """The mask as it was before resegmentation, if there was any."""
    spacings: Sequence[Spacing | None] | None = field(default=None, kw_only=True)
    roi_boxes: NDArray[np.int64] | None = field(default=None, kw_only=True)
    """(n, 3, 2): each region's own start and stop along each axis, where those are known."""
    _turned: dict[tuple[int, int], Array] = field(default_factory=dict, init=False)
    _spans: list[list[slice]] = field(default_factory=list, init=False)
    _turning: Any = field(default_factory=threading.Lock, init=False)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the volumes, or their longest sides."""
        return self.values.shape[1:]

    @property
    def is_packed(self) -> bool:
        return isinstance(self.values, Packed)

    def only(self, volumes: slice) -> Self:
        shared = "backend", "roi_box", "in_patches"
        own = {n: item for n, item in vars(self).items() if n not in shared and n[0] != "_"}
        parts = {name: item[volumes] for name, item in own.items() if item is not None}
        if self.roi_boxes is not None:
            parts["roi_box"] = box_around(parts["values"], parts["roi_boxes"])
        return replace(self, **parts)

    def slabs(self, axis: int = 0, span: slice | None = None, effort: float = 1) -> list[slice]:
        """Runs of planes across an axis, that cover `span` or else the regions.

        `effort` is roughly how much dearer a voxel is than in counting pairs.
        """
        if self.is_packed:
            return [slice(0, self.shape[axis])]
        if span is None:
            return [slab for run in self._occupied(axis) for slab in self.slabs(axis, run, effort)]
        backend = self.backend
        plane = len(self) * math.prod(self.shape) // self.shape[axis]
        thickness = max(
            backend.slab_voxels // plane, min(backend.max_voxels // plane, _THICK_ENOUGH)
        )
        worthwhile = int(effort * plane * (span.stop - span.start) / WORTH_A_THREAD)
        return split(span, thickness, max(min(backend.n_workers(), worthwhile), 1))

    def _occupied(self, axis: int) -> list[slice]:
        """The regions' span, less any wide gaps between their parts."""
        if self.mask is None or math.prod(self.shape) < _WORTH_A_LOOK:
            return [self.roi_box[axis]]
        if not self._spans:
            union = self.mask[0] if len(self) == 1 else self.mask.any(axis=0)
            self._spans[:] = [_without_gaps(planes) for planes in projections(union)]
        return self._spans[axis] if self._spans else [self.roi_box[axis]]

    def values_in(self, planes: slice, axis: int = 0) -> Array:
        """These planes on the backend, with their axis first after the batch's."""
        return self._fetch(self.values, planes, axis, working_dtype(self.values.dtype))

    def mask_in(self, planes: slice, axis: int = 0) -> Array | None:
        return None if self.mask is None else self._fetch(self.mask, planes, axis, bool)

    def morphological_mask_in(self, planes: slice) -> Volumes | None:
        mask = self.morphological_mask
        return None if mask is None else self._fetch(mask, planes, 0, bool)

    def slices_in(self, planes: slice, axis: int) -> tuple[Volumes, Volumes | None]:
        """The values and the mask of these planes; if packed, of those that meet each region."""
        if not self.is_packed:
            return self.values_in(planes, axis), self.mask_in(planes, axis)
        assert self.roi_boxes is not None
        take = partial(self.backend.planes, spans=self.roi_boxes[:, axis], axis=axis)
        return take(self.values), None if self.mask is None else take(self.mask)

    def _fetch(self, volumes: Array, planes: slice, axis: int, dtype: Any) -> Array:
        if isinstance(volumes, Packed):
            return volumes
        order = axis_first(axis)
        if len(self) == 1 and paging.is_paged(volumes):
            with self._turning:
                if (key := (id(volumes), axis)) not in self._turned:
                    self._turned[key] = paging.plane_major(volumes[0].transpose(order))
            slab = np.array(self._turned[key][None, planes], dtype, order="C")
            paging.release(self._turned[key])
            return self.backend.asarray(slab, dtype)
        slab = self.backend.asarray(volumes[(slice(None),) * (axis + 1) + (planes,)], dtype)
        turned = slab.transpose(0, *(other + 1 for other in order))
        return self.backend.xp.ascontiguousarray(turned)

    def value_stats(self) -> ValueStats:
        def part(planes: slice) -> NDArray[np.float64]:
            return self.backend.value_stats(self.values_in(planes), self.mask_in(planes))

        parts = list(self.backend.map(part, self.slabs(span=slice(0, self.shape[0]), effort=LIGHT)))
        return ValueStats(
            *(parts[0] if len(parts) == 1 else merge_value_stats(np.stack(parts), [0])[0]).T
        )

    def refuse(self, faulty: NDArray[np.bool_], cause: str) -> None:
        if faulty.any():
            raise SampleError(self.names[int(faulty.argmax())], cause)


def box_around(volumes: Volumes, roi_boxes: NDArray[np.int64]) -> Box:
    """The `roi_box` of a stack whose regions lie in these boxes."""
    if isinstance(volumes, Packed):
        return whole_box(volumes.shape[1:])
    starts, stops = roi_boxes[..., 0].min(axis=0), roi_boxes[..., 1].max(axis=0)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _without_gaps(planes: NDArray[np.intp]) -> list[slice]:
    parts = np.split(planes, np.flatnonzero(np.diff(planes) > _THICK_ENOUGH) + 1)
    return [slice(int(part[0]), int(part[-1]) + 1) for part in parts]
