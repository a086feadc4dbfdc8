"""BM3D's block matching, with neighbouring reference blocks in the lanes of a vector.

A strip of the image is dealt into `CELL` phases by column, so that the same pixel of eight
neighbouring cells is one load, at any offset.
"""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import inline, loop, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    advance,
    bits,
    keep_smallest,
    load,
    load_several,
    pointer,
    splat,
    store,
    store_several,
)
from gpuvoltex.core.bm3d_profiles import BLOCK, CELL, FAR, GROUP, RANK_BITS, Profile

_STRIP = 2 * LANES
"""Cells across a strip, which hold one block fewer."""
_PHASE = _STRIP + 2 * LANES
"""Cells in one phase of a row, with the search's reach on both sides."""
_ROW = CELL * _PHASE
_RANK = (1 << RANK_BITS) - 1


class Matcher:
    """Finds each reference block's group, in one padded image after another."""

    def __init__(self, height: int, width: int, profile: Profile) -> None:
        self._profile = profile
        rows, columns = profile.search.T
        pixels = columns[:, None] + profile.reach + np.arange(CELL)
        self._taps = np.ascontiguousarray(
            rows[:, None] * _ROW + pixels % CELL * _PHASE + pixels // CELL, np.int32
        )
        self._strip = scratch((height + 2 * profile.reach, _ROW))
        self._cells = scratch((2, profile.candidates + 1, _STRIP))
        self._keys = scratch((2, GROUP, LANES), np.int32)
        grid = (height - BLOCK) // profile.step + 1, (width - BLOCK) // profile.step + 1
        self._groups = np.empty((*grid, GROUP), np.uint16)

    def __call__(self, image: NDArray[np.float32], width: int) -> NDArray[np.uint16]:
        """The (rows, columns, GROUP) ranks in the profile's search, the most alike first."""
        step, reach = self._profile.step, self._profile.reach
        work = self._taps, self._strip, self._cells, self._keys
        _match(image, width, step, reach, *work, self._groups)
        return self._groups


@inline
def _deal_strip(
    image: Pointer, pitch: int, height: int, width: int, left: int, strip: Pointer
) -> None:
    for y in range(height):
        for cell in range(_PHASE):
            for phase in range(CELL):
                x = left + cell * CELL + phase
                pixel = image[y * pitch + x] if 0 <= x < width else np.float32(FAR)
                strip[y * _ROW + phase * _PHASE + cell] = pixel


@inline
def _cell_distances(strip: Pointer, taps: Pointer, candidates: int, cells: Pointer) -> None:
    """The squared distances of eight cells to each of their candidates."""
    own = (
        load_several(advance(strip, taps[0]), _ROW, CELL),
        load_several(advance(strip, taps[1]), _ROW, CELL),
        load_several(advance(strip, taps[2]), _ROW, CELL),
        load_several(advance(strip, taps[3]), _ROW, CELL),
    )
    for rank in range(candidates):
        distance = splat(np.float32(0))
        for x in range(CELL):
            column = advance(strip, taps[rank * CELL + x])
            for y in range(CELL):
                difference = own[x][y] - load(column, y * _ROW)
                distance += difference * difference
        store(cells, rank * _STRIP, distance)


@inline
def _closest(upper: Pointer, lower: Pointer, candidates: int, keys: Pointer) -> None:
    """Leave in `keys` the sorted best of eight blocks, whose cells lie in these two rows."""
    fresh = advance(keys, GROUP * LANES)
    for member in range(GROUP):
        store(keys, member * LANES, splat(np.int32(2**31 - 1)))
    for first in range(0, candidates, GROUP):
        for member in range(GROUP):
            at = (first + member) * _STRIP
            top = load(upper, at) + load(upper, at + 1)
            bottom = load(lower, at) + load(lower, at + 1)
            store(fresh, member * LANES, bits(top + bottom) & ~_RANK | first + member)
        best = keep_smallest(load_several(keys, LANES, GROUP), load_several(fresh, LANES, GROUP))
        store_several(keys, LANES, best)


@loop
def _match(
    image: NDArray[np.float32],
    width: int,
    step: int,
    reach: int,
    taps: NDArray[np.int32],
    strip: NDArray[np.float32],
    cells: NDArray[np.float32],
    keys: NDArray[np.int32],
    groups: NDArray[np.uint16],
) -> None:
    height, pitch = image.shape
    candidates, best = len(taps), pointer(keys)
    inside = advance(pointer(strip), reach * _ROW)
    for index in range(reach * _ROW):
        inside[index - reach * _ROW] = inside[index + height * _ROW] = FAR
    for x_phase in range(0, CELL, step):
        for left in range(x_phase, width - BLOCK + 1, (_STRIP - 1) * CELL):
            _deal_strip(pointer(image), pitch, height, width, left - reach, inside)
            blocks = min((width - BLOCK - left) // CELL + 1, _STRIP - 1)
            for y_phase in range(0, CELL, step):
                upper, lower = pointer(cells), advance(pointer(cells), cells.size // 2)
                for y in range(y_phase, height - CELL + 1, CELL):
                    upper, lower = lower, upper
                    for first in range(0, blocks + 1, LANES):
                        row = advance(inside, y * _ROW + first)
                        _cell_distances(row, pointer(taps), candidates, advance(lower, first))
                    if y == y_phase:
                        continue
                    for first in range(0, blocks, LANES):
                        _closest(advance(upper, first), advance(lower, first), candidates, best)
                        for block in range(first, min(first + LANES, blocks)):
                            at = (y - CELL) // step * groups.shape[1] + (
                                left + block * CELL
                            ) // step
                            group = advance(pointer(groups), at * GROUP)
                            for member in range(GROUP):
                                group[member] = best[member * LANES + block - first] & _RANK
