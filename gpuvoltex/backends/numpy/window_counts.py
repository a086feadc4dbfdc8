"""The energy and the entropies of a window that slides along x.

A pair that enters or leaves changes five counters, and with each a sum of n log n, whatever the
number of levels. Those sums are whole numbers, so they do not drift.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import frozen, inline, loop
from gpuvoltex.backends.numpy.simd import Pointer, advance, pointer
from gpuvoltex.backends.numpy.window_sums import starts
from gpuvoltex.core import windows
from gpuvoltex.core.constants import OUTSIDE, WINDOW_UNIT


class _Held(NamedTuple):
    pairs: int
    twins: int
    """Of two pairs in one cell. Those on the diagonal count twice."""
    cell_logs: int
    level_logs: int
    sum_logs: int
    difference_logs: int


def window_counts(
    quantized: NDArray[np.int16],
    levels: int,
    planes: slice,
    radii: windows.Radii,
    measures: tuple[str, ...],
) -> NDArray[np.float32]:
    volumes, _, height, width = quantized.shape
    shape = len(measures) + 1, volumes, planes.stop - planes.start, height, width
    sums, logs = np.zeros(shape, np.float32), windows.count_logs(max(radii))
    _window_counts(
        frozen(quantized),
        planes.start,
        levels,
        radii,
        (
            windows.directions_within(radii).astype(np.int64),
            windows.slots(windows.OF_COUNTS, measures),
            logs,
            np.diff(logs),
        ),
        np.empty((2 * max(radii) + 1) ** 2, np.int64),
        np.zeros(levels * (4 + levels), np.uint32),
        sums,
    )
    return sums


@inline
def _within(centre: int, radius: int, side: int, step: int) -> tuple[int, int]:
    """The first and the stop of the voxels that start a pair, cut at the faces."""
    first, last = starts(radius, step)
    return max(centre + first, -step, 0), min(centre + last + 1, side - step, side)


@inline
def _move(counters: Pointer, number: Any, sign: int) -> Any:
    """Count one more or one fewer, and give the lesser of the two counts."""
    count = np.int64(counters[number])
    counters[number] = count + sign
    return count - (sign < 0)


@inline
def _count(held: _Held, sign: int, columns: Any, pairing: Any, counting: Any) -> _Held:
    """Add or take away the pairs that start in some columns. `rises` are the steps of n log n."""
    (volume, face, stride), (levels, by_difference, rises) = pairing, counting
    pairs, twins, cell_logs, level_logs, sum_logs, difference_logs = held
    by_level, by_sum = advance(by_difference, levels), advance(by_difference, 2 * levels)
    by_cell = advance(by_difference, 4 * levels)
    for x in columns:
        ones, others = advance(volume, x), advance(volume, x + stride)
        for at in face:
            one: Any = np.int64(ones[at])
            other: Any = np.int64(others[at])
            if one | other == OUTSIDE:
                continue
            total, difference = one + other, abs(one - other)
            in_cell = _move(by_cell, difference * levels + (total >> 1), sign)
            pairs += sign
            twins += sign * (in_cell << (difference == 0))
            cell_logs += sign * rises[in_cell]
            level_logs += sign * rises[_move(by_level, one, sign)]
            level_logs += sign * rises[_move(by_level, other, sign)]
            sum_logs += sign * rises[_move(by_sum, total, sign)]
            difference_logs += sign * rises[_move(by_difference, difference, sign)]
    return _Held(pairs, twins, cell_logs, level_logs, sum_logs, difference_logs)


@inline
def _measures(held: _Held, equal: int, logs: Pointer) -> Any:
    """A pair of equal levels adds 2 to one cell of the matrix, and any other adds 1 to two."""
    pairs, share = held.pairs, 1 / held.pairs
    unit = WINDOW_UNIT * share
    entropy = (logs[pairs] - held.cell_logs) * unit + (pairs - equal) * share
    level_entropy = (logs[2 * pairs] - held.level_logs) * unit / 2
    information = max(2 * level_entropy - entropy, 0.0)
    return (
        (2 * held.twins + pairs + equal) * (share * share) / 2,
        entropy,
        (logs[pairs] - held.sum_logs) * unit,
        (logs[pairs] - held.difference_logs) * unit,
        -information / level_entropy if level_entropy else 0.0,
        math.sqrt(1 - math.exp(-2 * information)),
    )


@loop
def _window_counts(
    quantized: NDArray[np.int16],
    first_plane: int,
    levels: int,
    radii: windows.Radii,
    tables: tuple[NDArray[Any], ...],
    face: NDArray[np.int64],
    counters: NDArray[np.uint32],
    sums: NDArray[np.float32],
) -> None:
    directions, slots, logs, rises = tables
    volumes, depth, height, width = quantized.shape
    counting, layer = (levels, pointer(counters), pointer(rises)), sums[0].size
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
            (dz, dy, dx), size = directions[direction], 0
            for plane in range(*_within(z, radii[0], depth, dz)):
                for row in range(*_within(y, radii[1], height, dy)):
                    face[size] = (plane * height + row) * width
                    size += 1
            pairing = pointer(quantized[volume]), face[:size], (dz * height + dy) * width + dx
            held, tail, head = _Held(0, 0, 0, 0, 0, 0), 0, 0
            for x in range(first, last + 1):
                if centres[x] == OUTSIDE:
                    continue
                start, stop = _within(x, radii[2], width, dx)
                held = _count(held, -1, range(tail, min(start, head)), pairing, counting)
                held = _count(held, 1, range(max(start, head), stop), pairing, counting)
                tail, head = start, stop
                if not held.pairs:
                    continue
                for number, value in enumerate(
                    _measures(held, np.int64(counters[0]), pointer(logs))
                ):
                    if slots[number] >= 0:
                        out[slots[number] * layer + x] += np.float32(value)
                out[(len(sums) - 1) * layer + x] += 1
            _count(held, -1, range(tail, head), pairing, counting)
