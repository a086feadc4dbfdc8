"""IBSI's co-occurrence matrices, one at a time in the cache, and their sums.

They are symmetric, so each unordered pair is counted once, above the diagonal. Only the band
that the pairs reach is read, which at many levels is a small part of the matrix.
"""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bordered import Bordered, Integers
from gpuvoltex.backends.numpy.cooccurrence import count_pairs_in_box
from gpuvoltex.backends.numpy.jit import inline, loop, scratch
from gpuvoltex.backends.numpy.lists import append
from gpuvoltex.backends.numpy.matrix_sums import Listed, list_if_taken, matrix_sums, sum_listed
from gpuvoltex.backends.numpy.simd import (
    LANES,
    WIDE,
    Pointer,
    add_to,
    convert,
    lane_bits,
    largest_lane,
    load,
    load_wide,
    maximum,
    minimum,
    padded,
    pointer,
    splat,
    store,
    where,
)
from gpuvoltex.backends.numpy.tally import CHUNK, tally
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import Offset
from gpuvoltex.core.sums import MATRIX_SUMS

_FEW_LEVELS, _MANY_VECTORS = 64, 2**12
_SKEW = 2 * LANES
"""Added to a row's length, or the band of 256 levels would crowd into a few sets of the cache."""


def glcm_sums(
    quantized: Bordered, tops: Integers, directions: tuple[Offset, ...], each: bool
) -> NDArray[np.float64]:
    levels = int(tops.max())
    sums = np.full((len(tops), len(directions) + 1, MATRIX_SUMS), np.nan)
    matrix = scratch((levels, padded(levels) + _SKEW), np.uint32)
    is_large = (tops <= _FEW_LEVELS) & (np.diff(quantized.edges) >= _MANY_VECTORS)
    for n in is_large.nonzero()[0].tolist():
        sums[n] = _by_triples(quantized.volume(n), int(tops[n]), directions)
    given = quantized.voxels, quantized.vectors, quantized.edges, quantized.strides(directions)
    room = np.empty(CHUNK + 2 * WIDE, np.int32), matrix, scratch(matrix.shape, np.float64)
    _glcm_sums(*given, tops * ~is_large, each, *room, *Listed.for_levels(levels), sums)
    return sums


def _by_triples(
    volume: NDArray[np.int16], levels: int, directions: tuple[Offset, ...]
) -> NDArray[np.float64]:
    """A large region with few levels repays the table that counts three pairs at once."""
    counts = np.zeros((1, len(directions) + 1, levels, levels), np.int64)
    count_pairs_in_box(volume[None], directions, len(volume), True, counts)
    counts[0, -1] = counts[0].sum(axis=0)
    return matrix_sums(counts[0], mcc=False)


@inline
def _count(
    voxels: Pointer, vectors: Integers, stride: int, cells: Pointer, matrix: Pointer, pitch: int
) -> int:
    """Count the pairs at this stride, and give the widest difference of levels among them."""
    listed, gaps = 0, load_wide(voxels, 0) & 0
    for at in vectors:
        one, other = load_wide(voxels, at), load_wide(voxels, at + stride)
        low, high = minimum(one, other), maximum(one, other)
        gaps = maximum(gaps, where(low != OUTSIDE, high - low, 0))
        cell = convert(low, np.int32) * pitch + convert(high, np.int32)
        listed = append(cells, listed, cell, lane_bits(low != OUTSIDE))
        if listed >= CHUNK:
            tally(cells, listed, matrix)
            listed = 0
    tally(cells, listed, matrix)
    return largest_lane(gaps)


@loop
def _glcm_sums(
    voxels: NDArray[np.int16],
    vectors: Integers,
    edges: Integers,
    strides: Integers,
    tops: Integers,
    each: bool,
    cells: NDArray[np.int32],
    matrix: NDArray[np.uint32],
    merged: NDArray[np.float64],
    listed: NDArray[np.float64],
    places: NDArray[np.int32],
    marginals: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """`matrix` and `merged` are zeros, and are left so. A volume of no levels is skipped."""
    pitch, own, all_of_them = matrix.shape[1], pointer(matrix), pointer(merged)
    taken, at = pointer(listed), pointer(places)
    for volume in range(len(tops)):
        levels, covering, band = tops[volume], vectors[edges[volume] : edges[volume + 1]], 0
        if not levels:
            continue
        for direction, stride in enumerate(strides[volume]):
            widest = _count(pointer(voxels), covering, stride, pointer(cells), own, pitch)
            band, count = max(band, widest), 0
            for i in range(levels):
                for j in range(i - i % LANES, min(i + widest + 1, levels), LANES):
                    counts = convert(load(own, i * pitch + j), np.float64)
                    store(own, i * pitch + j, splat(np.uint32(0)))
                    count = list_if_taken(taken, at, count, i, j, counts)
            for n in range(count):
                add_to(all_of_them, at[2 * n] * pitch + at[2 * n + 1], load(taken, n * LANES))
            if each:
                out = pointer(sums[volume, direction])
                sum_listed(taken, at, count, levels, True, marginals, out)
        count = 0
        for i in range(levels):
            for j in range(i - i % LANES, min(i + band + 1, levels), LANES):
                count = list_if_taken(taken, at, count, i, j, load(all_of_them, i * pitch + j))
                store(all_of_them, i * pitch + j, splat(0.0))
        sum_listed(taken, at, count, levels, True, marginals, pointer(sums[volume, -1]))
