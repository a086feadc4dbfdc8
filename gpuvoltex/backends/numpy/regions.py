"""The loops that preprocessing needs: where a mask lies, and sums of segments."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import flags, frozen, loop
from gpuvoltex.backends.numpy.simd import advance, pointer
from gpuvoltex.backends.packed import Shapes, Volumes, flat, layout_of
from gpuvoltex.backends.protocol import NO_EXTENT

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def mask_extents(mask: Volumes, first_plane: int = 0) -> Integers:
    shapes, found = layout_of(mask).shapes, np.empty((len(mask), 3, 3), np.int64)
    profiles = np.empty((3, max(mask.shape[1:])), np.int32)
    _mask_extents(flags(flat(mask)), frozen(shapes), first_plane, profiles, found)
    return found


@loop
def _mask_extents(
    mask: NDArray[np.uint8],
    shapes: Shapes,
    first_plane: int,
    profiles: NDArray[np.int32],
    found: Integers,
) -> None:
    row = pointer(mask)
    planes, rows, columns = pointer(profiles[0]), pointer(profiles[1]), pointer(profiles[2])
    for volume in range(len(shapes)):
        depth, height, width = shapes[volume]
        for index in range(profiles.size):
            planes[index] = 0
        for z in range(depth):
            for y in range(height):
                count = np.int32(0)
                for x in range(width):
                    columns[x] += row[x] != 0
                    count = np.int32(count + (row[x] != 0))
                planes[z] += count
                rows[y] += count
                row = advance(row, width)
        for axis in range(3):
            start, stop, total = NO_EXTENT, 0, 0
            for index in range(shapes[volume, axis]):
                place = index + first_plane * (axis == 0)
                if profiles[axis, index]:
                    start, stop = min(start, place), place + 1
                    total += place * profiles[axis, index]
            found[volume, axis, 0], found[volume, axis, 1] = start, stop
            found[volume, axis, 2] = total


def segment_sums(terms: Iterable[Floats], edges: Integers) -> Floats:
    return np.array([np.add.reduceat(some, edges[:-1]) for some in terms])
