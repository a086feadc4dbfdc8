"""Counting runs of one level. Vectors find where runs end, and only those voxels are visited."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bordered import Bordered
from gpuvoltex.backends.numpy.jit import inline, loop
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    first_bit,
    lane_bits,
    load,
    pointer,
    store,
    where,
)
from gpuvoltex.core.constants import OUTSIDE

_WORD = 7 * LANES
"""Voxels whose flags fit a signed 64-bit number."""


def count_runs(quantized: Bordered, counts: NDArray[np.int64]) -> None:
    strides = quantized.strides
    so_far, ended = np.empty(strides.max() + LANES, np.int32), np.empty(_WORD, np.int32)
    _count_runs(quantized.flat, *quantized.extent, strides, so_far, ended, counts)


@inline
def _goes_on(levels: Pointer, at: int, stride: int) -> Vector:
    level = load(levels, at)
    return (level == load(levels, at + stride)) & (level != OUTSIDE)


@inline
def _along_rows(levels: Pointer, length: int, counts: Pointer, longest: int) -> None:
    """Each run's first and last voxel come in turn."""
    carry = is_last = previous = 0
    for first in range(0, length, _WORD):
        going = 0
        for step in range(0, min(_WORD, length - first), LANES):
            going |= lane_bits(_goes_on(levels, first + step, 1)) << step
        edges = (going ^ (going << 1 | carry)) & (1 << _WORD) - 1
        carry = going >> _WORD - 1
        while edges:
            at = first + first_bit(edges)
            counts[levels[at] * longest + (at - previous) * is_last] += is_last
            edges, is_last, previous = edges & edges - 1, is_last ^ 1, at


@inline
def _across_rows(
    levels: Pointer,
    length: int,
    stride: int,
    so_far: Pointer,
    ended: Pointer,
    counts: Pointer,
    longest: int,
) -> None:
    """`stride` runs advance side by side, and `so_far` holds how many voxels each has passed."""
    for index in range(stride + LANES):
        so_far[index] = 0
    for front in range(0, length, stride):
        width = min(stride, length - front)
        for first in range(0, width, _WORD):
            here, taken = advance(levels, front + first), min(_WORD, width - first)
            ends = 0
            for step in range(0, taken, LANES):
                going, passed = _goes_on(here, step, stride), load(so_far, first + step)
                following = where(going, passed + 1, 0)
                store(ended, step, passed)
                store(so_far, first + step, following)
                ends |= lane_bits(passed > following) << step
            ends &= (1 << taken) - 1
            while ends:
                at = first_bit(ends)
                counts[here[at] * longest + ended[at]] += 1
                ends &= ends - 1


@loop
def _count_runs(
    flat: NDArray[np.int16],
    start: int,
    size: int,
    length: int,
    strides: NDArray[np.int32],
    so_far: NDArray[np.int32],
    ended: NDArray[np.int32],
    counts: NDArray[np.int64],
) -> None:
    volumes, directions, _, longest = counts.shape
    for volume in range(volumes):
        levels = advance(pointer(flat), start + volume * size)
        for direction in range(directions):
            matrix, stride = pointer(counts[volume, direction]), np.int64(strides[direction])
            if stride == 1:
                _along_rows(levels, length, matrix, longest)
            else:
                _across_rows(
                    levels, length, stride, pointer(so_far), pointer(ended), matrix, longest
                )
