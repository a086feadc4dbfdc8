"""Making a filter's images of a batch, whatever its size."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpuvoltex.backends.packed import Volumes
from gpuvoltex.core import paging
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import Boxes
from gpuvoltex.core.errors import INFINITE, SampleError
from gpuvoltex.core.slabs import split
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.source import Frame, Source
from gpuvoltex.regions.stack import Stack

_BYTES_TO_TRANSFORM_A_VOXEL = 48
_LARGEST_VALUE = 1e30
"""It leaves a kernel room to amplify within float32."""


def source_of(stack: Stack, boxes: Boxes, frame: Frame) -> Source:
    least, greatest, _, nans, infinities = replace(stack, mask=None).value_stats()
    largest = np.maximum(-least, greatest)
    stack.refuse(infinities > 0, INFINITE)
    stack.refuse(largest > _LARGEST_VALUE, "it has values past 1e30, and filters work in float32")
    return Source(stack.backend, stack.values, boxes, frame, largest, bool(nans.any()))


def images_of(own: Filter, source: Source, name: str) -> Iterator[Volumes]:
    """One after another, so that memory does not grow with their number. `name` is for errors."""
    backend = source.backend
    if (
        own._works_on_whole_scans
        and source.values.size * _BYTES_TO_TRANSFORM_A_VOXEL > backend.whole_memory
    ):
        raise SampleError(
            name,
            f"{own!r} transforms the whole scan, which does not fit in memory; set a larger"
            " max_memory",
        )
    is_large = len(source.boxes) == 1 and source.sides.prod() > backend.resident_voxels
    if is_large and not own._works_on_whole_scans:
        return (_in_slabs(single, source) for single in own._one_by_one())
    return own._responses(source)


def _in_slabs(single: Filter, source: Source) -> Volumes:
    """On the host, or on disk if the scan is."""
    backend = source.backend
    span, *others = source.boxes[0].tolist()
    shape = source.sides[0].tolist()
    slabs = split(
        slice(*span),
        max(backend.slab_voxels // math.prod(shape[1:]), 2 * single._reach(source.frame)[0]),
    )

    def tile(planes: slice) -> tuple[int, int, Array]:
        (image,) = single._responses(
            replace(source, boxes=np.array([[(planes.start, planes.stop), *others]]))
        )
        paging.release(source.values)
        return planes.start - span[0], 0, to_host(image[0])

    if paging.is_paged(source.values):
        return paging.spool(shape, backend.map(tile, slabs))[None]
    whole = np.empty((1, *shape), np.float32)
    for start, _, block in backend.map(tile, slabs):
        whole[0, start : start + len(block)] = block
    return whole
