"""The loops that preprocessing needs: where a mask lies, and weighted sums along an axis."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import flags, frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.simd import LANES, Pointer, advance, load_block, pointer, store_block
from gpuvoltex.backends.packed import Shapes, Volumes, flat, layout_of
from gpuvoltex.backends.protocol import NO_EXTENT

_LINES = LANES * LANES
"""So many lines along the axis are weighted side by side, as one block."""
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


def weighted_sums(
    volumes: Volumes,
    axis: int,
    sides: Integers,
    firsts: Integers,
    weights: Floats,
    reflects: bool = False,
) -> Volumes:
    shapes = layout_of(volumes).shapes
    layout = layout_of(volumes).with_sides(axis, sides)
    sums = np.empty(layout.starts[-1])
    given = map(frozen, (flat(volumes), shapes, np.ascontiguousarray(sides), firsts, weights))
    lines = scratch((volumes.shape[1 + axis] + 1, _LINES), np.float64)
    _weighted_sums(*given, axis, reflects, np.empty((2, _LINES), np.int64), lines, sums)
    return layout.holding(sums)


@inline
def _line_starts(first: int, count: int, side: int, stride: int, starts: Pointer) -> bool:
    """Find where each line begins, and whether they fill a block side by side."""
    outer, inner = divmod(first, stride)
    for line in range(count):
        starts[line] = outer * side * stride + inner
        outer, inner = (outer + 1, 0) if inner + 1 == stride else (outer, inner + 1)
    return count == _LINES and starts[count - 1] - starts[0] == count - 1


@inline
def _within(index: int, side: int, reflects: bool) -> int:
    if reflects and side > 1 and not 0 <= index < side:
        return side - 1 - abs(abs(index) % (2 * side - 2) - side + 1)
    return min(max(index, 0), side - 1)


@loop
def _weighted_sums(
    voxels: Floats,
    shapes: Shapes,
    sides: Integers,
    firsts: Integers,
    weights: Floats,
    axis: int,
    reflects: bool,
    starts: Integers,
    lines: Floats,
    sums: Floats,
) -> None:
    source, target, taps = pointer(voxels), pointer(sums), weights.shape[1]
    sources, targets = pointer(starts[0]), pointer(starts[1])
    result, tile, done = pointer(lines), pointer(lines[1:]), 0
    for volume in range(len(shapes)):
        depth, height, width = shapes[volume]
        side, new_side = shapes[volume, axis], sides[volume]
        stride = height * width if axis == 0 else width if axis == 1 else 1
        line_count = depth * height * width // side
        for first in range(0, line_count, _LINES):
            count = min(_LINES, line_count - first)
            reads_blocks = _line_starts(first, count, side, stride, sources)
            writes_blocks = _line_starts(first, count, new_side, stride, targets)
            for index in range(side):
                if reads_blocks:
                    values = load_block(source, sources[0] + index * stride, LANES)
                    store_block(tile, index * _LINES, LANES, values)
                    continue
                for line in range(count):
                    tile[index * _LINES + line] = source[sources[line] + index * stride]
            for index in range(new_side):
                start, own = firsts[done + index], weights[min(done + index, len(weights) - 1)]
                middle = _within(start + (taps - 1) // 2, side, reflects)
                base = load_block(tile, middle * _LINES, LANES)
                change = base - base
                for tap in range(taps):
                    place = _within(start + tap, side, reflects)
                    change += (load_block(tile, place * _LINES, LANES) - base) * own[tap]
                if writes_blocks:
                    store_block(target, targets[0] + index * stride, LANES, base + change)
                    continue
                store_block(result, 0, LANES, base + change)
                for line in range(count):
                    target[targets[line] + index * stride] = result[line]
        source, target = advance(source, line_count * side), advance(target, line_count * new_side)
        done += new_side
