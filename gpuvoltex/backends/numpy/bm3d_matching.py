"""BM3D's block matching, with neighbouring reference blocks in the lanes of a vector.

A strip of the image is dealt into `CELL` phases by column, so that the same pixel of eight
neighbouring cells is one load, at any offset. Each phase of those eight, with its halo, fills one
cache line.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import inline, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    Vectors,
    advance,
    bits,
    load,
    load_several,
    minimum,
    pointer,
    splat,
    store,
    store_several,
)
from gpuvoltex.backends.numpy.sorting import keep_smallest
from gpuvoltex.backends.numpy.twins import TWIN_LANES, load_several_twins, load_twins
from gpuvoltex.core.bm3d_profiles import BLOCK, CELL, FAR, GROUP, HALO, HEAT, RANK_BITS, Profile

_STRIP = 2 * LANES
"""Cells across a strip, which hold one block fewer."""
_PHASE = LANES + 2 * HALO // CELL
_ROW = CELL * _PHASE
_RANK = (1 << RANK_BITS) - 1
_WORST = np.int32(2**31 - 1)


class Matching(NamedTuple):
    """Working memory for images of one padded size."""

    width: int
    taps: NDArray[np.int32]
    """Where in a strip each column of each candidate cell starts."""
    strip: NDArray[np.float32]
    cells: NDArray[np.float32]
    keys: NDArray[np.int32]
    groups: NDArray[np.uint16]
    """The result: (rows, columns, GROUP) ranks in the profile's search, the most alike first."""


def matching(height: int, width: int, profile: Profile) -> Matching:
    dy, dx = profile.search.T
    pixels = dx[:, None] + HALO + np.arange(CELL)
    grid = (height - BLOCK) // profile.step + 1, (width - BLOCK) // profile.step + 1
    return Matching(
        width,
        np.ascontiguousarray(
            dy[:, None] * _ROW + pixels % CELL * _PHASE + pixels // CELL, np.int32
        ),
        scratch((_STRIP // LANES, height, _ROW)),
        scratch((2, profile.candidates + 1, _STRIP)),
        scratch((2, GROUP, TWIN_LANES), np.int32),
        np.empty((*grid, GROUP), np.uint16),
    )


@inline
def _deal(image: NDArray[np.float32], width: int, left: int, strip: Pointer) -> None:
    """Lay out the eight cells from column `left` on, with their halo."""
    height, pitch = image.shape
    for pixel in range(_ROW):
        x, target = left - HALO + pixel, advance(strip, pixel % CELL * _PHASE + pixel // CELL)
        for y in range(height):
            target[y * _ROW] = pointer(image)[y * pitch + x] if 0 <= x < width else np.float32(FAR)


@inline
def _column_distance(own: Vectors, strip: Pointer, tap: int) -> Vector:
    distance = splat(np.float32(0))
    for y in range(CELL):
        difference = own[y] - load(strip, tap + y * _ROW)
        distance += difference * difference
    return distance


@inline
def _cell_distances(
    strip: Pointer, above: int, below: int, taps: NDArray[np.int32], cells: Pointer
) -> None:
    """The squared distances of eight cells to their candidates, given the rows left each way."""
    at = pointer(taps)
    own = (
        load_several(advance(strip, at[0]), _ROW, CELL),
        load_several(advance(strip, at[1]), _ROW, CELL),
        load_several(advance(strip, at[2]), _ROW, CELL),
        load_several(advance(strip, at[3]), _ROW, CELL),
    )
    for rank in range(len(taps)):
        distance = splat(np.float32(FAR * FAR))
        if -above * _ROW <= at[0] < (below + 1) * _ROW:
            left = _column_distance(own[0], strip, at[0]) + _column_distance(own[1], strip, at[1])
            right = _column_distance(own[2], strip, at[2]) + _column_distance(own[3], strip, at[3])
            distance = left + right
        store(cells, rank * _STRIP, distance)
        at = advance(at, CELL)


@inline
def _closest(upper: Pointer, lower: Pointer, candidates: int, keys: Pointer) -> None:
    """Leave in `keys` the sorted best of a vector of blocks, whose cells lie in these two rows."""
    fresh, heats = advance(keys, GROUP * TWIN_LANES), candidates // HEAT
    worst = load_twins(keys, 0) & 0 | _WORST
    for member in range(GROUP):
        store(keys, member * TWIN_LANES, worst)
    for first in range(0, heats, GROUP):
        for member in range(GROUP):
            winner = worst
            for entrant in range(HEAT):
                rank = entrant * heats + first + member
                top = load_twins(upper, rank * _STRIP) + load_twins(upper, rank * _STRIP + 1)
                bottom = load_twins(lower, rank * _STRIP) + load_twins(lower, rank * _STRIP + 1)
                winner = minimum(winner, bits(top + bottom) & ~_RANK | rank)
            store(fresh, member * TWIN_LANES, winner)
        kept = load_several_twins(keys, TWIN_LANES, GROUP)
        store_several(
            keys, TWIN_LANES, keep_smallest(kept, load_several_twins(fresh, TWIN_LANES, GROUP))
        )


@inline
def _match_strip(height: int, left: int, blocks: int, top: int, step: int, work: Matching) -> None:
    upper = pointer(work.cells)
    lower, best = advance(upper, work.cells.size // 2), pointer(work.keys)
    for y in range(top, height - CELL + 1, CELL):
        upper, lower = lower, upper
        for first in range(0, blocks + 1, LANES):
            row = advance(pointer(work.strip), (first // LANES * height + y) * _ROW)
            _cell_distances(row, y, height - CELL - y, work.taps, advance(lower, first))
        if y == top:
            continue
        row_start = (y - CELL) // step * work.groups.shape[1] + left // step
        for first in range(0, blocks, TWIN_LANES):
            _closest(advance(upper, first), advance(lower, first), len(work.taps), best)
            for block in range(first, min(first + TWIN_LANES, blocks)):
                group = advance(pointer(work.groups), (row_start + block * (CELL // step)) * GROUP)
                for member in range(GROUP):
                    group[member] = best[member * TWIN_LANES + block - first] & _RANK


@inline
def match(image: NDArray[np.float32], step: int, work: Matching) -> None:
    """A step below `CELL` is several shifted grids of cells."""
    height = len(image)
    for shift in range(0, CELL, step):
        for left in range(shift, work.width - BLOCK + 1, (_STRIP - 1) * CELL):
            blocks = min((work.width - BLOCK - left) // CELL + 1, _STRIP - 1)
            for first in range(0, blocks + 1, LANES):
                part = advance(pointer(work.strip), first // LANES * height * _ROW)
                _deal(image, work.width, left + first * CELL, part)
            for top in range(0, CELL, step):
                _match_strip(height, left, blocks, top, step, work)
