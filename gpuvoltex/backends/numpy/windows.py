"""Haralick's measures of a window that slides along x, from whole-number sums over its pairs.

For one line and direction the pairs are listed in order of x, so a window is a stretch of that
list. Plain sums are differences of running totals. For the entropies, a pair that enters or leaves
changes a few counters and their sums of n log n, whatever the number of levels.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import frozen, inline, loop
from gpuvoltex.backends.numpy.simd import Pointer, advance, pointer
from gpuvoltex.core import windows
from gpuvoltex.core.constants import OUTSIDE, WINDOW_UNIT
from gpuvoltex.core.directions import DIRECTIONS

_TOTALS = 6
"""Of the pairs: their number, i + j, its square, |i - j|, its square, and 1 / (1 + that)."""


class _Counted(NamedTuple):
    cell_squares: int
    cell_logs: int
    level_logs: int
    sum_logs: int
    difference_logs: int


def window_sums(
    quantized: NDArray[np.int16], levels: int, planes: slice, radius: int, measures: tuple[int, ...]
) -> NDArray[np.float32]:
    volumes, depth, height, width = quantized.shape
    shape = len(measures) + 1, volumes, planes.stop - planes.start, height, width
    sums = np.zeros(shape, np.float32)
    face = min(2 * radius + 1, depth) * min(2 * radius + 1, height)
    logs, closeness = windows.tables(levels, radius)
    _window_sums(
        frozen(quantized),
        planes.start,
        levels,
        radius,
        (np.array(DIRECTIONS), windows.slots(measures), logs, np.diff(logs), closeness),
        np.empty(face, np.int64),
        np.empty((face * width + 1, 2), np.uint16),
        np.zeros((width + 1, _TOTALS), np.int64),
        np.zeros(windows.counters(levels, measures), np.uint32),
        sums,
    )
    return sums


@inline
def _starts(centre: int, radius: int, side: int, step: int) -> tuple[int, int]:
    """Along one axis, the first and the stop of the window's voxels whose partner is in it too."""
    return max(centre - radius, 0) + max(-step, 0), min(centre + radius + 1, side) - max(step, 0)


@inline
def _list_pairs(
    volume: Pointer,
    face: NDArray[np.int64],
    stride: int,
    span: tuple[int, int],
    closeness: Pointer,
    listed: Pointer,
    totals: Pointer,
) -> None:
    """Row x of `totals` is of the pairs before x. They may wrap around, as only gaps are used."""
    pairs = sums = sum_squares = differences = difference_squares = 0
    near = np.uint64(0)
    for x in range(span[0], span[1] + 1):
        row = advance(totals, x * _TOTALS)
        row[0], row[1], row[2] = pairs, sums, sum_squares
        row[3], row[4], row[5] = differences, difference_squares, near
        for index in range(len(face) if x < span[1] else 0):
            at = pointer(face)[index] + x
            one: Any = np.int64(volume[at])
            other: Any = np.int64(volume[at + stride])
            if one | other != OUTSIDE:
                total, difference = one + other, abs(one - other)
                listed[2 * pairs], listed[2 * pairs + 1] = max(one, other), difference
                pairs += 1
                sums += total
                sum_squares += total * total
                differences += difference
                difference_squares += difference * difference
                near += np.uint64(closeness[difference])


@inline
def _move(counters: Pointer, number: Any, sign: int) -> Any:
    """Count one more or one fewer, and give the lesser of the two counts."""
    count = np.int64(counters[number])
    counters[number] = count + sign
    return count - (sign < 0)


@inline
def _count(held: _Counted, sign: int, stretch: Any, counting: Any) -> _Counted:
    """Add or take away a stretch of pairs. `rises` go from each n log n to the next."""
    listed, levels, counters, rises = counting
    cell_squares, cell_logs, level_logs, sum_logs, difference_logs = held
    by_level, by_sum = advance(counters, levels), advance(counters, 2 * levels)
    by_cell = advance(counters, 4 * levels)
    for pair in stretch:
        high, difference = np.int64(listed[2 * pair]), np.int64(listed[2 * pair + 1])
        in_cell = _move(by_cell, (high * (high + 1) >> 1) + difference, sign)
        # A pair of equal levels adds 2 to one cell, and any other adds 1 to two.
        cell_squares += sign * (2 * in_cell + 1 << (difference == 0))
        cell_logs += sign * rises[in_cell]
        level_logs += sign * rises[_move(by_level, high, sign)]
        level_logs += sign * rises[_move(by_level, high - difference, sign)]
        sum_logs += sign * rises[_move(by_sum, 2 * high - difference, sign)]
        difference_logs += sign * rises[_move(counters, difference, sign)]
    return _Counted(cell_squares, cell_logs, level_logs, sum_logs, difference_logs)


@inline
def _measures(before: Pointer, after: Pointer, held: _Counted, equal: int, logs: Pointer) -> Any:
    pairs, sums, differences = after[0] - before[0], after[1] - before[1], after[3] - before[3]
    share = 1 / pairs
    unit, square = WINDOW_UNIT * share, share * share
    sum_variance = pairs * (after[2] - before[2]) - sums * sums
    contrast = pairs * (after[4] - before[4])
    spread = sum_variance + contrast
    entropy = (logs[pairs] - held.cell_logs) * unit + (pairs - equal) * share
    level_entropy = (logs[2 * pairs] - held.level_logs) * unit / 2
    information = max(2 * level_entropy - entropy, 0.0)
    return (
        held.cell_squares * square / 2,
        entropy,
        (sum_variance - contrast) / spread if spread else 1.0,
        contrast * square,
        (np.uint64(after[5]) - np.uint64(before[5])) * unit,
        spread * square / 4,
        sums * share + 2,  # The formulas number levels from 1.
        (logs[pairs] - held.sum_logs) * unit,
        sum_variance * square,
        (logs[pairs] - held.difference_logs) * unit,
        (contrast - differences * differences) * square,
        -information / level_entropy if spread else 0.0,
        math.sqrt(1 - math.exp(-2 * information)) if held.cell_squares else 0.0,
    )


@loop
def _window_sums(
    quantized: NDArray[np.int16],
    first_plane: int,
    levels: int,
    radius: int,
    tables: tuple[NDArray[Any], ...],
    face: NDArray[np.int64],
    pair_list: NDArray[np.uint16],
    running: NDArray[np.int64],
    counts: NDArray[np.uint32],
    sums: NDArray[np.float32],
) -> None:
    directions, slots, logs, rises, closeness = tables
    volumes, depth, height, width = quantized.shape
    listed, totals, counters = pointer(pair_list), pointer(running), pointer(counts)
    counting, layer = (listed, levels, counters, pointer(rises)), sums[0].size
    for line in range(volumes * sums.shape[2] * height):
        volume, rest = divmod(line, sums.shape[2] * height)
        z, y = first_plane + rest // height, rest % height
        centres, out = pointer(quantized[volume, z, y]), advance(pointer(sums), line * width)
        first, last = 0, width - 1
        while first <= last and centres[first] == OUTSIDE:
            first += 1
        while first <= last and centres[last] == OUTSIDE:
            last -= 1
        for direction in range(len(directions) if first <= last else 0):
            dz, dy, dx = directions[direction]
            size, rows = 0, _starts(y, radius, height, dy)
            for plane in range(*_starts(z, radius, depth, dz)):
                for row in range(*rows):
                    face[size] = (plane * height + row) * width
                    size += 1
            span = _starts(first, radius, width, dx)[0], _starts(last, radius, width, dx)[1]
            stride = (dz * height + dy) * width + dx
            _list_pairs(
                pointer(quantized[volume]),
                face[:size],
                stride,
                span,
                pointer(closeness),
                listed,
                totals,
            )

            held, tail, head = _Counted(0, 0, 0, 0, 0), 0, 0
            for x in range(first, last + 1):
                start, stop = _starts(x, radius, width, dx)
                before, after = advance(totals, start * _TOTALS), advance(totals, stop * _TOTALS)
                if centres[x] == OUTSIDE or before[0] == after[0]:
                    continue
                if counts.size:
                    held = _count(held, -1, range(tail, min(before[0], head)), counting)
                    held = _count(held, 1, range(max(before[0], head), after[0]), counting)
                    tail, head = before[0], after[0]
                equal = np.int64(counters[0]) if counts.size else 0
                for number, value in enumerate(
                    _measures(before, after, held, equal, pointer(logs))
                ):
                    if slots[number] >= 0:
                        out[slots[number] * layer + x] += np.float32(value)
                out[(len(sums) - 1) * layer + x] += 1
            _count(held, -1, range(tail, head), counting)
