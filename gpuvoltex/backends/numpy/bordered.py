"""Volumes laid out so that each of a voxel's 26 neighbours is one stride away, with no test."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import frozen, loop
from gpuvoltex.backends.numpy.simd import (
    LANES,
    WIDE,
    advance,
    first_bit,
    lane_bits,
    load_wide,
    pointer,
)
from gpuvoltex.backends.packed import Shapes, Volumes, flat, layout_of
from gpuvoltex.core.directions import Offset

LOOK_AHEAD = 4
"""A loop may read so many steps along a direction from any voxel."""
Integers = NDArray[np.int64]


class Bordered(NamedTuple):
    """Flat int16 voxels, with filling after each row, plane and volume, and at both ends."""

    voxels: NDArray[np.int16]
    shapes: Shapes
    spans: Integers
    """(n, 2): where each volume's voxels start and stop."""
    axis_strides: Integers
    """(n, 3), in memory."""
    vectors: Integers
    """The starts of wide vectors that cover all but the filling, which loops then skip."""
    edges: Integers
    """Each volume's first place in `vectors`, and last their number."""

    def volume(self, number: int) -> NDArray[np.int16]:
        """A contiguous copy without the filling."""
        (_, height, width), (plane, row, _) = self.shapes[number], self.axis_strides[number]
        laid = self.voxels[slice(*self.spans[number])].reshape(-1, plane // row, row)
        return np.ascontiguousarray(laid[:, :height, :width])

    def strides(self, directions: tuple[Offset, ...]) -> Integers:
        """(n, directions). All are positive."""
        return self.axis_strides @ _as_columns(directions)


@cache
def _as_columns(directions: tuple[Offset, ...]) -> Integers:
    return np.array(directions).T


def bordered(volumes: Volumes, filling: int) -> Bordered:
    shapes = layout_of(volumes).shapes
    spans, strides = np.empty((len(shapes), 2), np.int64), np.empty((len(shapes), 3), np.int64)
    size = _arrange(frozen(shapes), spans, strides)
    voxels, vectors = np.full(size, filling, np.int16), np.empty(size // WIDE, np.int64)
    edges = np.zeros(len(shapes) + 1, np.int64)
    found = Bordered(voxels, frozen(shapes), spans, strides, vectors, edges)
    _lay_out(frozen(flat(volumes).astype(np.int16, copy=False)), filling, *found)
    return found


@loop
def _arrange(shapes: Shapes, spans: Integers, strides: Integers) -> int:
    """Fill in each volume's span and strides, and give the size that they all take."""
    end = widest = 0
    for volume in range(len(shapes)):
        depth, height, width = shapes[volume]
        row = max(width + 1, LANES + 1)  # A vector then never meets its own next row.
        plane = (height + 1) * row
        gap = plane + row + 2 * WIDE
        strides[volume, 0], strides[volume, 1], strides[volume, 2] = plane, row, 1
        spans[volume, 0], spans[volume, 1] = end + gap, end + gap + depth * plane
        end, widest = end + depth * plane + 2 * gap, max(widest, gap)
    return end + LOOK_AHEAD * widest


@loop
def _lay_out(
    given: NDArray[np.int16],
    filling: int,
    voxels: NDArray[np.int16],
    shapes: Shapes,
    spans: Integers,
    strides: Integers,
    vectors: Integers,
    edges: Integers,
) -> None:
    source, laid, count = pointer(given), pointer(voxels), 0
    for volume in range(len(shapes)):
        (depth, height, width), (at, stop) = shapes[volume], spans[volume]
        for z in range(depth):
            for y in range(height):
                row = advance(laid, at + z * strides[volume, 0] + y * strides[volume, 1])
                for x in range(width):
                    row[x] = source[x]
                source = advance(source, width)
        while at < stop:
            taken = lane_bits(load_wide(laid, at) != filling)
            vectors[count] = at = at + (first_bit(taken) if taken else 0)
            count, at = count + (taken != 0), at + WIDE
        edges[volume + 1] = count
