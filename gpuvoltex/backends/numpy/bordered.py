"""Volumes laid out so that each of a voxel's 26 neighbours is one stride away, with no test."""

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
from gpuvoltex.backends.packed import Shapes, Volumes, flat, layout_of, offsets_of
from gpuvoltex.core.directions import Offset

LOOK_AHEAD = 5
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

    def strides(self, directions: tuple[Offset, ...]) -> Integers:
        """(n, directions). All are positive."""
        return self.axis_strides @ np.array(directions).T


def bordered(volumes: Volumes, filling: int) -> Bordered:
    shapes = layout_of(volumes).shapes
    rows = np.maximum(shapes[:, 2] + 1, LANES + 1)  # A vector then never meets its own next row.
    planes = (shapes[:, 1] + 1) * rows
    gaps, lengths = planes + rows + 2 * WIDE, shapes[:, 0] * planes
    ends = offsets_of(lengths + 2 * gaps)
    voxels = np.full(ends[-1] + LOOK_AHEAD * gaps.max(), filling, np.int16)
    spans = np.column_stack([ends[:-1] + gaps, ends[1:] - gaps])
    strides = np.column_stack([planes, rows, np.ones_like(rows)])
    vectors, edges = np.empty(ends[-1] // WIDE, np.int64), np.zeros(len(shapes) + 1, np.int64)
    found = Bordered(voxels, frozen(shapes), spans, strides, vectors, edges)
    _lay_out(frozen(flat(volumes).astype(np.int16, copy=False)), filling, *found)
    return found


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
