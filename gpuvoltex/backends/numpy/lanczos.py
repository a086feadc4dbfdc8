"""The second singular value of a small matrix, by Lanczos' method on its Gram matrix.

The singular values of a co-occurrence matrix lie close, so power iteration is slow, and a full
decomposition costs more than counting the pairs did.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import inline, subroutine
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    convert,
    load,
    pointer,
    splat,
    store,
    total,
)
from gpuvoltex.core.constants import (
    LANCZOS_EXHAUSTED,
    LANCZOS_FIRST_CHECK,
    LANCZOS_SEED,
    LANCZOS_TOLERANCE,
)

WORK_ROWS = 4
_SECTIONS = np.arange(1, LANES + 1) / (LANES + 1)


@inline
def _dot(left: Pointer, right: Pointer, size: int) -> float:
    sums = splat(0.0)
    for index in range(0, size, LANES):
        sums += load(left, index) * load(right, index)
    return total(sums)


@inline
def _combine(target: Pointer, keep: float, other: Pointer, weight: float, size: int) -> None:
    for index in range(0, size, LANES):
        store(target, index, load(target, index) * keep + load(other, index) * weight)


@inline
def _exceeded(bounds: Vector, diagonal: Pointer, off_diagonal: Pointer, size: int) -> int:
    """How many of the bounds lie below the tridiagonal matrix's largest eigenvalue."""
    pivot = bounds - diagonal[0]
    below = pivot <= 0
    for k in range(1, size):
        pivot = bounds - diagonal[k] - off_diagonal[k - 1] / pivot
        below |= pivot <= 0
    return total(convert(below, np.int32))


@inline
def _largest_eigenvalue(diagonal: Pointer, off_diagonal: Pointer, size: int) -> float:
    """Of a tridiagonal matrix with eigenvalues in [0, 1]; `off_diagonal` holds squares."""
    low, span = 0.0, 1.0
    while span > LANCZOS_TOLERANCE / 4 * math.sqrt(low) + 1e-16:  # Its root is what counts.
        exceeded = _exceeded(load(pointer(_SECTIONS), 0) * span + low, diagonal, off_diagonal, size)
        span /= LANES + 1
        low += exceeded * span
    return low


@subroutine
def second_singular_value(
    matrix: Pointer,
    pitch: int,
    spans: Pointer,
    levels: int,
    first: Pointer,
    side: int,
    work: NDArray[np.float64],
) -> float:
    """Of a matrix whose largest singular value is 1, with the right singular vector `first`.

    Row i is zero outside the columns `spans[2 * i]` to `spans[2 * i + 1]`. `side` bounds the rank.
    """
    vector = pointer(work)
    previous = advance(vector, work.shape[1])
    diagonal, off_diagonal = advance(previous, work.shape[1]), advance(previous, 2 * work.shape[1])
    for index in range(pitch):
        scattered = (index + 1) ** 2 * LANCZOS_SEED
        vector[index] = scattered - math.floor(scattered) - 0.5 if first[index] > 0 else 0.0
        previous[index] = 0.0
    length = math.sqrt(_dot(vector, vector, pitch))
    value, next_check = -1.0, LANCZOS_FIRST_CHECK
    for step in range(work.shape[1]):
        _combine(vector, 1 / length, vector, 0.0, pitch)
        _combine(previous, -length, first, -_dot(first, vector, pitch), pitch)
        for row in range(levels):
            start, size = spans[2 * row], spans[2 * row + 1] - spans[2 * row]
            line = advance(matrix, row * pitch + start)
            _combine(
                advance(previous, start), 1.0, line, _dot(line, advance(vector, start), size), size
            )
        diagonal[step] = _dot(previous, vector, pitch)
        _combine(previous, 1.0, vector, -diagonal[step], pitch)
        off_diagonal[step] = _dot(previous, previous, pitch)
        vector, previous, length = previous, vector, math.sqrt(off_diagonal[step])
        if step + 1 == next_check or length < LANCZOS_EXHAUSTED:
            bound = splat((value + LANCZOS_TOLERANCE) ** 2)
            if value >= 0 and not _exceeded(bound, diagonal, off_diagonal, step + 1):
                break
            value = math.sqrt(_largest_eigenvalue(diagonal, off_diagonal, step + 1))
            if length < LANCZOS_EXHAUSTED or next_check >= 2 * side:
                break
            next_check += next_check // 2
    return value
