"""Counting runs of one level. Vectors find where runs start, and measure the short ones at once."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bordered import LOOK_AHEAD, Bordered, Integers
from gpuvoltex.backends.numpy.emphases import emphasise
from gpuvoltex.backends.numpy.jit import frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.lists import append
from gpuvoltex.backends.numpy.simd import (
    WIDE,
    Pointer,
    first_bit,
    lane_bits,
    load_wide,
    padded,
    pointer,
    where,
)
from gpuvoltex.backends.numpy.tally import CHUNK, tally
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import Offset
from gpuvoltex.core.sums import EMPHASIS_SUMS


def glrlm_sums(
    quantized: Bordered, histogram: Integers, directions: tuple[Offset, ...], each: bool
) -> NDArray[np.float64]:
    volumes, levels = histogram.shape
    sums = np.full((volumes, len(directions) + 1, EMPHASIS_SUMS), np.nan)
    lengths = np.arange(1, max(quantized.shapes.max(), LOOK_AHEAD) + 1)
    given = quantized.voxels, quantized.vectors, quantized.edges, quantized.strides(directions)
    matrices = scratch((2, len(lengths), padded(levels)), np.int64)
    room = np.empty(CHUNK + 2 * WIDE, np.int16), matrices, np.empty(3 * padded(levels))
    _glrlm_sums(*given, frozen(histogram), each, lengths, *room, sums)
    return sums


@inline
def _count(
    voxels: Pointer, vectors: Integers, stride: int, cells: Pointer, matrix: Pointer, pitch: int
) -> int:
    """Count the runs of two voxels or more, and give a length that none exceeds."""
    listed, longest = 0, LOOK_AHEAD
    for at in vectors:
        level = load_wide(voxels, at)
        going = (level != OUTSIDE) & (level != load_wide(voxels, at - stride))
        going &= level == load_wide(voxels, at + stride)
        starts, cell = lane_bits(going), level + pitch
        for step in range(2, LOOK_AHEAD):
            going &= level == load_wide(voxels, at + step * stride)
            cell = where(going, cell + pitch, cell)
        long = lane_bits(going & (level == load_wide(voxels, at + LOOK_AHEAD * stride)))
        listed = append(cells, listed, cell, starts ^ long)
        length = LOOK_AHEAD
        while long:
            length += 1
            ended = long & lane_bits(level != load_wide(voxels, at + length * stride))
            long, longest = long ^ ended, max(longest, length)
            while ended:
                matrix[(length - 1) * pitch + voxels[at + first_bit(ended)]] += 1
                ended &= ended - 1
        if listed >= CHUNK:
            tally(cells, listed, matrix)
            listed = 0
    tally(cells, listed, matrix)
    return longest


@loop
def _glrlm_sums(
    voxels: NDArray[np.int16],
    vectors: Integers,
    edges: Integers,
    strides: Integers,
    histogram: Integers,
    each: bool,
    lengths: Integers,
    cells: NDArray[np.int16],
    matrices: Integers,
    room: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    own, merged, pitch = pointer(matrices[0]), pointer(matrices[1]), matrices.shape[2]
    for volume in range(len(histogram)):
        covering, of_all = vectors[edges[volume] : edges[volume + 1]], 0
        for direction, stride in enumerate(strides[volume]):
            longest = _count(pointer(voxels), covering, stride, pointer(cells), own, pitch)
            of_all = max(of_all, longest)
            # The voxels that are in no longer run are runs of one.
            for level in range(histogram.shape[1]):
                own[level] = histogram[volume, level]
            for length in range(2, longest + 1):
                for level in range(pitch):
                    own[level] -= length * own[(length - 1) * pitch + level]
            for cell in range(longest * pitch):
                merged[cell] += own[cell]
                own[cell] *= each
            if each:
                emphasise(own, pitch, lengths[:longest], room, pointer(sums[volume, direction]))
        emphasise(merged, pitch, lengths[:of_all], room, pointer(sums[volume, -1]))
