"""The 26-bit codes of voxels, and the bins that they fall in, a few rows at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import flags, frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    Vectors,
    advance,
    align_stack,
    first_bit,
    lane,
    load,
    minimum,
    pointer,
    some,
    splat,
    store,
)
from gpuvoltex.core.pattern_bins import (
    BINS_AT_ONCE,
    CODE_BITS,
    NEIGHBOURS,
    PART_BITS,
    PARTS,
    ROTATIONS,
    UNCODED,
    PatternBins,
    rotation_table,
)

_CHUNK = 8192
_DIGITS = 4
"""Binary digits of each count that are kept above the lowest three, before one spills."""
_PART = 2**PART_BITS
_EMPTY_ROW = PARTS * _PART
"""Follows the table of bins, for voxels that have no code."""
_UNKNOWN = 1 << 15
_NO_TABLE = np.empty((0, 0, 0), np.uint32)


def pattern_codes(
    values: NDArray[Any], mask: NDArray[np.bool_] | None, radius: int, invariant: bool
) -> NDArray[np.uint32]:
    codes = np.empty((len(values), *(side - 2 * radius for side in values.shape[1:])), np.uint32)
    _run(values, mask, radius, invariant, _NO_TABLE, codes.reshape(-1), np.empty((0, 0), np.int64))
    return codes


def count_pattern_bins(
    values: NDArray[Any],
    mask: NDArray[np.bool_] | None,
    radius: int,
    invariant: bool,
    pattern_bins: PatternBins,
) -> NDArray[np.int64]:
    pages = pattern_bins.table.reshape(_EMPTY_ROW, -1, LANES).swapaxes(0, 1)
    bin_table = scratch((len(pages), _EMPTY_ROW + 1, LANES), np.uint32)
    bin_table[:, :-1] = pages
    counts = np.zeros((len(values), len(pages) * BINS_AT_ONCE + 1), np.int64)
    _run(values, mask, radius, invariant, bin_table, np.empty(0, np.uint32), counts)
    in_bins = counts[:, : len(pattern_bins)]
    return np.column_stack([in_bins, counts[:, -1] - in_bins.sum(axis=1)])


def _run(
    values: NDArray[Any],
    mask: NDArray[np.bool_] | None,
    radius: int,
    invariant: bool,
    *rest: NDArray[Any],
) -> None:
    _, _, height, width = values.shape
    strides = radius * NEIGHBOURS @ [height * width, width, 1]
    # The last part is one neighbour short, and reads the centre in its place.
    strides = np.append(strides, 0).reshape(PARTS, PART_BITS)
    parts = scratch((PARTS, max(_CHUNK, width) + LANES), np.uint16)
    digits = scratch((_DIGITS, LANES), np.uint32)
    rotations = rotation_table() if invariant else _NO_TABLE
    _code(frozen(values), flags(mask), radius, strides, rotations, parts, digits, *rest)


@inline
def _compare(centres: Pointer, size: int, strides: Pointer, kept: int, part: Pointer) -> None:
    """Nine bits of each voxel's code, with `_UNKNOWN` if one of those neighbours is NaN."""
    s = strides
    steps = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8]
    for index in range(size):
        bits = 0
        for bit in range(PART_BITS):
            neighbour = centres[index + steps[bit]]
            bits |= (neighbour >= centres[index]) << bit | (neighbour != neighbour) * _UNKNOWN
        part[index] = bits & kept


@inline
def _rows_of(table: Pointer, row: int, low: int, middle: int, high: int) -> tuple[Vector, ...]:
    return (
        load(table, low * row),
        load(table, (_PART + middle) * row),
        load(table, (2 * _PART + high) * row),
    )


@inline
def _joined(low: int, middle: int, high: int) -> int:
    return low | middle << PART_BITS | high << 2 * PART_BITS


@inline
def _turn_to_least(
    rotations: Pointer, size: int, low: Pointer, middle: Pointer, high: Pointer
) -> None:
    for index in range(size):
        if low[index] < _UNKNOWN:
            least = splat(np.uint32(UNCODED))
            for at in range(0, ROTATIONS, LANES):
                a, b, c = _rows_of(
                    advance(rotations, at), ROTATIONS, low[index], middle[index], high[index]
                )
                least = minimum(least, a | b | c)
            code = lane(least, 0)
            for other in range(1, LANES):
                code = min(code, lane(least, other))
            low[index], middle[index] = code & _PART - 1, code >> PART_BITS & _PART - 1
            high[index] = code >> 2 * PART_BITS


@inline
def _added(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector]:
    """The sum and the carry of three bits, in all 256 places at once."""
    return a ^ b ^ c, a & b | (a ^ b) & c


@inline
def _add_four(table: Pointer, parts: Any, at: int, ones: Vector, twos: Vector) -> Vectors:
    """Add the bin bits of four codes to two binary digits, and give the carry too."""
    low, middle, high = parts
    first = second = carry = ones
    for n in range(4):
        a, b, c = _rows_of(table, LANES, low[at + n], middle[at + n], high[at + n])
        first, second = second, a & b & c
        if n == 1:
            ones, carry = _added(ones, first, second)
    ones, other = _added(ones, first, second)
    twos, carry = _added(twos, carry, other)
    return ones, twos, carry


@inline
def _spill(digit: Vector, worth: int, counts: Pointer) -> None:
    for word in range(LANES):
        left = np.int64(lane(digit, word))
        while left:
            counts[32 * word + first_bit(left)] += worth
            left &= left - 1


@inline
def _count(
    bin_table: NDArray[np.uint32], size: int, parts: Any, digits: Pointer, counts: Pointer
) -> None:
    """A code gives one bit of 256, its bin's. Those bits are summed side by side, in binary.

    The number of codes goes after the bins' counts.
    """
    low, middle, high = parts
    coded, whole = 0, -(-size // 8) * 8
    for index in range(size, whole):
        low[index] = _UNKNOWN
    for index in range(whole):
        coded += low[index] < _UNKNOWN
        low[index] = min(low[index], np.uint16(_EMPTY_ROW))
        middle[index] &= _PART - 1
        high[index] &= _PART - 1
    counts[len(bin_table) * BINS_AT_ONCE] += coded
    for page in range(len(bin_table)):
        table, tally = pointer(bin_table[page]), advance(counts, page * BINS_AT_ONCE)
        ones = twos = fours = none = splat(np.uint32(0))
        for at in range(0, whole, 8):
            ones, twos, first = _add_four(table, parts, at, ones, twos)
            ones, twos, second = _add_four(table, parts, at + 4, ones, twos)
            fours, carry = _added(fours, first, second)
            for digit in range(_DIGITS):
                total, carry = _added(load(digits, digit * LANES), carry, none)
                store(digits, digit * LANES, total)
            if some(carry != 0):
                _spill(carry, 8 << _DIGITS, tally)
        for worth, digit_bits in ((1, ones), (2, twos), (4, fours)):
            _spill(digit_bits, worth, tally)
        for digit in range(_DIGITS):
            _spill(load(digits, digit * LANES), 8 << digit, tally)
            store(digits, digit * LANES, none)


@loop
def _code(
    values: NDArray[Any],
    mask: NDArray[np.uint8],
    radius: int,
    strides: NDArray[np.intp],
    rotations: NDArray[np.uint32],
    parts: NDArray[np.uint16],
    digits: NDArray[np.uint32],
    bin_table: NDArray[np.uint32],
    codes: NDArray[np.uint32],
    counts: NDArray[np.int64],
) -> None:
    """Count each code's bin if there are `bin_table`, and else write the codes out."""
    align_stack()
    volumes, depth, height, width = values.shape
    rows = max(_CHUNK // width, 1)
    low, middle, high, out = pointer(parts[0]), pointer(parts[1]), pointer(parts[2]), pointer(codes)
    for volume in range(volumes):
        for z in range(radius, depth - radius):
            for top in range(radius, height - radius, rows):
                size = min(rows, height - radius - top) * width - 2 * radius
                start = ((volume * depth + z) * height + top) * width + radius
                for part in range(PARTS):
                    kept = _UNKNOWN | (1 << CODE_BITS - PART_BITS * part) - 1
                    _compare(
                        advance(pointer(values), start),
                        size,
                        pointer(strides[part]),
                        kept,
                        pointer(parts[part]),
                    )
                for index in range(size):
                    low[index] |= (middle[index] | high[index]) & _UNKNOWN
                for index in range(size if mask.size else 0):
                    low[index] |= 0 if pointer(mask)[start + index] else _UNKNOWN
                for row in range(width, size, width):  # Between two rows lie the edges of both.
                    for index in range(row - 2 * radius, row):
                        low[index] = _UNKNOWN
                if rotations.size:
                    _turn_to_least(pointer(rotations), size, low, middle, high)

                if bin_table.size:
                    _count(
                        bin_table,
                        size,
                        (low, middle, high),
                        pointer(digits),
                        pointer(counts[volume]),
                    )
                    continue
                for row in range(0, size, width):
                    for x in range(width - 2 * radius):
                        code = _joined(low[row + x], middle[row + x], high[row + x])
                        out[x] = code if low[row + x] < _UNKNOWN else UNCODED
                    out = advance(out, width - 2 * radius)
