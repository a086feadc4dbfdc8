"""Haralick's measures of a window that slides along x, from whole-number sums over its pairs.

A pair that enters or leaves changes a few counters, and the sums of n log n over them, so the
cost of a step is that of the window's face, whatever the number of levels.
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


class _Sums(NamedTuple):
    pairs: int
    sums: int
    sum_squares: int
    differences: int
    difference_squares: int
    closeness: int
    cell_squares: int
    cell_logs: int
    level_logs: int
    sum_logs: int
    difference_logs: int


class _Counting(NamedTuple):
    levels: int
    counted: bool
    counters: Any
    logs: Any
    closeness: Any


def window_sums(
    quantized: NDArray[np.int16], levels: int, planes: slice, radius: int, measures: tuple[int, ...]
) -> NDArray[np.float32]:
    volumes, _, height, width = quantized.shape
    shape = len(measures) + 1, volumes, planes.stop - planes.start, height, width
    sums = np.zeros(shape, np.float32)
    counters = np.zeros(windows.counters(levels, measures), np.int32)
    tables = np.array(DIRECTIONS), *windows.tables(levels, radius), windows.slots(measures)
    _window_sums(frozen(quantized), planes.start, levels, radius, *tables, counters, sums)
    return sums


@inline
def _move(counting: _Counting, counter: Any, sign: int) -> int:
    """Count one more or one fewer, and give the step between the two values of n log n."""
    lesser = counting.counters[counter] - (sign < 0)
    counting.counters[counter] += sign
    return counting.logs[lesser + 1] - counting.logs[lesser]


@inline
def _with_face(
    held: _Sums, sign: int, first: Pointer, stride: int, face: Any, counting: _Counting
) -> _Sums:
    """Add or take away the pairs that start in one face of the window."""
    (planes, plane), (rows, row), levels = face[0], face[1], counting.levels
    pairs = sums = sum_squares = differences = difference_squares = closeness = 0
    cell_squares = cell_logs = level_logs = sum_logs = difference_logs = 0
    for z in range(planes):
        for y in range(rows):
            one, other = (
                np.int64(first[z * plane + y * row]),
                np.int64(first[z * plane + y * row + stride]),
            )
            if min(one, other) == OUTSIDE:
                continue
            total: Any = one + other
            difference: Any = abs(one - other)
            pairs += 1
            sums += total
            sum_squares += total * total
            differences += difference
            difference_squares += difference * difference
            closeness += counting.closeness[difference]
            if counting.counted:
                high = max(one, other)
                cell = 4 * levels + (high * (high + 1) >> 1) + difference
                # A pair of equal levels adds 2 to one cell, and any other adds 1 to two.
                cell_squares += 2 * counting.counters[cell] + sign << (difference == 0)
                cell_logs += _move(counting, cell, sign)
                level_logs += _move(counting, levels + one, sign)
                level_logs += _move(counting, levels + other, sign)
                sum_logs += _move(counting, 2 * levels + total, sign)
                difference_logs += _move(counting, difference, sign)
    return _Sums(
        held.pairs + sign * pairs,
        held.sums + sign * sums,
        held.sum_squares + sign * sum_squares,
        held.differences + sign * differences,
        held.difference_squares + sign * difference_squares,
        held.closeness + sign * closeness,
        held.cell_squares + sign * cell_squares,
        held.cell_logs + sign * cell_logs,
        held.level_logs + sign * level_logs,
        held.sum_logs + sign * sum_logs,
        held.difference_logs + sign * difference_logs,
    )


@inline
def _measures(held: _Sums, counting: _Counting) -> tuple[float, ...]:
    pairs, logs = held.pairs, counting.logs
    share = 1 / pairs
    unit = WINDOW_UNIT * share
    sum_variance = pairs * held.sum_squares - held.sums**2
    contrast = pairs * held.difference_squares
    spread = sum_variance + contrast
    equal = counting.counters[0] if counting.counted else 0
    entropy = (logs[pairs] - held.cell_logs) * unit + (pairs - equal) * share
    level_entropy = (logs[2 * pairs] - held.level_logs) * unit / 2
    information = max(2 * level_entropy - entropy, 0.0)
    return (
        held.cell_squares * share * share / 2,
        entropy,
        (sum_variance - contrast) / spread if spread else 1.0,
        held.difference_squares * share,
        held.closeness * unit,
        spread * share * share / 4,
        held.sums * share + 2,  # The formulas number levels from 1.
        (logs[pairs] - held.sum_logs) * unit,
        sum_variance * share * share,
        (logs[pairs] - held.difference_logs) * unit,
        (contrast - held.differences**2) * share * share,
        -information / level_entropy if spread else 0.0,
        math.sqrt(1 - math.exp(-2 * information)) if counting.counted else 0.0,
    )


@inline
def _starts(centre: int, radius: int, side: int, step: int) -> tuple[int, int]:
    """Along one axis, the first and the stop of the window's voxels whose partner is in it too."""
    return max(centre - radius, 0) + max(-step, 0), min(centre + radius + 1, side) - max(step, 0)


@loop
def _window_sums(
    quantized: NDArray[np.int16],
    first_plane: int,
    levels: int,
    radius: int,
    directions: NDArray[np.int64],
    logs: NDArray[np.int64],
    closeness: NDArray[np.int64],
    slots: NDArray[np.int32],
    counters: NDArray[np.int32],
    sums: NDArray[np.float32],
) -> None:
    volumes, depth, height, width = quantized.shape
    plane, layer = height * width, sums[0].size
    counting = _Counting(
        levels, counters.size > 0, pointer(counters), pointer(logs), pointer(closeness)
    )
    for line in range(volumes * sums.shape[2] * height):
        volume, rest = divmod(line, sums.shape[2] * height)
        z, y = first_plane + rest // height, rest % height
        centres, out = pointer(quantized[volume, z, y]), advance(pointer(sums), line * width)
        highest = np.int16(OUTSIDE)
        for x in range(width):
            highest = max(highest, centres[x])
        for direction in range(0 if highest == OUTSIDE else len(directions)):
            dz, dy, dx = directions[direction]
            (top, bottom), (left, right) = (
                _starts(z, radius, depth, dz),
                _starts(y, radius, height, dy),
            )
            corner = advance(pointer(quantized[volume]), top * plane + left * width)
            face, stride = (
                ((bottom - top, plane), (right - left, width)),
                dz * plane + dy * width + dx,
            )
            held, tail, head = _Sums(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), 0, 0
            for x in range(width + 1):  # One step more empties the counters.
                if x < width and centres[x] == OUTSIDE:
                    continue
                start, stop = _starts(x, radius, width, dx) if x < width else (width, width)
                for leaving in range(tail, min(start, head)):
                    held = _with_face(held, -1, advance(corner, leaving), stride, face, counting)
                for entering in range(max(start, head), stop):
                    held = _with_face(held, 1, advance(corner, entering), stride, face, counting)
                tail, head = start, stop
                if held.pairs:
                    for number, value in enumerate(_measures(held, counting)):
                        if slots[number] >= 0:
                            out[slots[number] * layer + x] += np.float32(value)
                    out[(len(sums) - 1) * layer + x] += 1
