"""The 26-bit codes of voxels, and the words that they fall in, a few rows at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import flags, frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    align_stack,
    first_bit,
    first_lane,
    lane,
    load,
    minimum,
    pointer,
    some,
    splat,
)
from gpuvoltex.core.words import (
    CODE_BITS,
    NEIGHBOURS,
    PART_BITS,
    PARTS,
    ROTATIONS,
    UNCODED,
    WORDS_AT_ONCE,
    Vocabulary,
    rotation_table,
)

_CHUNK = 2048
_PART = 2**PART_BITS
_UNKNOWN = 1 << 15
_NO_TABLE = np.empty((0, 0, 0), np.uint32)


def pattern_codes(
    values: NDArray[Any], mask: NDArray[np.bool_] | None, radius: int, invariant: bool
) -> NDArray[np.uint32]:
    codes = np.empty((len(values), *(side - 2 * radius for side in values.shape[1:])), np.uint32)
    _run(values, mask, radius, invariant, _NO_TABLE, codes.reshape(-1), np.empty((0, 0), np.int64))
    return codes


def count_words(
    values: NDArray[Any],
    mask: NDArray[np.bool_] | None,
    radius: int,
    invariant: bool,
    vocabulary: Vocabulary,
) -> NDArray[np.int64]:
    pages = vocabulary.table.reshape(PARTS * _PART, -1, LANES).swapaxes(0, 1)
    words = scratch(pages.shape, np.uint32)
    words[...] = pages
    counts = np.zeros((len(values), len(vocabulary) + 2), np.int64)
    _run(values, mask, radius, invariant, words, np.empty(0, np.uint32), counts)
    return np.ascontiguousarray(counts[:, :-1])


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
    parts = scratch((PARTS + 1, max(_CHUNK // width, 1), width), np.uint16)
    rotations = rotation_table() if invariant else _NO_TABLE
    _code(frozen(values), flags(mask), radius, strides, rotations, parts, *rest)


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
def _count(
    words: NDArray[np.uint32], size: int, parts: NDArray[np.uint16], counts: NDArray[np.int64]
) -> None:
    """Finding and counting are apart, or each add would hold up the next voxel's loads."""
    low, middle, high, found = (
        pointer(parts[0]),
        pointer(parts[1]),
        pointer(parts[2]),
        pointer(parts[3]),
    )
    in_none, uncoded = len(counts) - 2, len(counts) - 1
    for index in range(size):
        found[index] = in_none if low[index] < _UNKNOWN else uncoded
    for page in range(len(words)):
        table, before = pointer(words[page]), page * WORDS_AT_ONCE
        for index in range(size):
            if low[index] < _UNKNOWN:
                a, b, c = _rows_of(table, LANES, low[index], middle[index], high[index])
                allowed = a & b & c
                if some(allowed != 0):
                    word = first_lane(allowed != 0)
                    found[index] = before + 32 * word + first_bit(lane(allowed, word))
    found[size], half = uncoded, (size + 1) // 2
    for index in range(half):  # Neighbours often share a word, and would wait for each other.
        pointer(counts)[found[index]] += 1
        pointer(counts)[found[half + index]] += 1


@loop
def _code(
    values: NDArray[Any],
    mask: NDArray[np.uint8],
    radius: int,
    strides: NDArray[np.intp],
    rotations: NDArray[np.uint32],
    parts: NDArray[np.uint16],
    words: NDArray[np.uint32],
    codes: NDArray[np.uint32],
    counts: NDArray[np.int64],
) -> None:
    """Count each code's word if there are `words`, and else write the codes out."""
    align_stack()
    volumes, depth, height, width = values.shape
    low, middle, high, out = pointer(parts[0]), pointer(parts[1]), pointer(parts[2]), pointer(codes)
    for volume in range(volumes):
        for z in range(radius, depth - radius):
            for top in range(radius, height - radius, parts.shape[1]):
                size = min(parts.shape[1], height - radius - top) * width - 2 * radius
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

                if words.size:
                    _count(words, size, parts, counts[volume])
                    continue
                for row in range(0, size, width):
                    for x in range(width - 2 * radius):
                        code = _joined(low[row + x], middle[row + x], high[row + x])
                        out[x] = code if low[row + x] < _UNKNOWN else UNCODED
                    out = advance(out, width - 2 * radius)
