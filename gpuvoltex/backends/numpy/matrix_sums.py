"""The `MatrixSums` of co-occurrence matrices.

A matrix is first listed as those of its vectors that hold a pair, since at many levels most do not.
Every sum goes by the levels' own numbers, so that empty levels at the top change no bit.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import frozen, inline, loop, scratch, subroutine
from gpuvoltex.backends.numpy.lanczos import WORK_ROWS, second_singular_value
from gpuvoltex.backends.numpy.lists import append
from gpuvoltex.backends.numpy.logarithm import log2
from gpuvoltex.backends.numpy.simd import (
    LANES,
    WIDE,
    Pointer,
    Vector,
    add_to,
    advance,
    convert,
    lane_bits,
    lane_numbers,
    largest_lane,
    load,
    load_wide,
    maximum,
    padded,
    pointer,
    root,
    some,
    splat,
    store,
    store_all,
    total,
    where,
)
from gpuvoltex.core.constants import LANCZOS_FIRST_CHECK
from gpuvoltex.core.sums import MATRIX_SUMS, MatrixSums

_AT_A_TIME = 64
_BUFFER = _AT_A_TIME * LANES + WIDE


class Listed(NamedTuple):
    """Room for one matrix's vectors, and for its marginals."""

    counts: NDArray[np.float64]
    places: NDArray[np.int32]
    """The row and the first column of each vector."""
    marginals: NDArray[np.float64]
    """Six rows, and after them two buffers."""

    @classmethod
    def for_levels(cls, levels: int) -> "Listed":
        pitch = padded(levels)
        vectors = levels * pitch // LANES + 1
        counts = scratch((vectors * LANES,), np.float64, zeroed=False)
        return cls(
            counts,
            np.empty(2 * vectors, np.int32),
            scratch((6 + _BUFFER // pitch + 1, 2 * pitch), np.float64),
        )


def matrix_sums(
    counts: NDArray[Any], mcc: bool, tops: NDArray[np.int64] | None = None
) -> NDArray[np.float64]:
    matrices, levels, _ = counts.shape
    sums, cells = np.full((matrices, MATRIX_SUMS), np.nan), scratch((levels, padded(levels)), float)
    work = scratch((WORK_ROWS, 4 * padded(levels) + LANCZOS_FIRST_CHECK), np.float64)
    spans = np.empty(2 * levels, np.intp)
    own_tops = np.full(matrices, levels) if tops is None else tops
    _matrix_sums(
        frozen(counts), own_tops, mcc, cells, spans, *Listed.for_levels(levels), work, sums
    )
    return sums


@loop
def _matrix_sums(
    counts: NDArray[Any],
    tops: NDArray[np.int64],
    mcc: bool,
    cells: NDArray[np.float64],
    spans: NDArray[np.intp],
    listed: NDArray[np.float64],
    places: NDArray[np.int32],
    marginals: NDArray[np.float64],
    work: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    (matrices, room, _), pitch = counts.shape, cells.shape[1]
    dense, vectors, at = pointer(cells), pointer(listed), pointer(places)
    for index in range(matrices):
        levels = tops[index]
        for i in range(levels):
            source = advance(pointer(counts), (index * room + i) * room)
            for j in range(room):
                dense[i * pitch + j] = source[j]
        count = 0
        for i in range(levels):
            first = count
            for j in range(0, pitch, LANES):
                count = list_if_taken(vectors, at, count, i, j, load(dense, i * pitch + j))
            spans[2 * i] = at[2 * first + 1] if count > first else 0
            spans[2 * i + 1] = at[2 * count - 1] + LANES if count > first else 0
        out = pointer(sums[index])
        side = sum_listed(vectors, at, count, levels, False, marginals, out)
        if mcc and side > 1:
            for n in range(count):
                store(dense, at[2 * n] * pitch + at[2 * n + 1], load(vectors, n * LANES))
            for column in range(levels, pitch):  # A larger matrix may have left its own.
                marginals[4, column] = 0
            out[MATRIX_SUMS - 1] = second_singular_value(
                dense, pitch, pointer(spans), levels, pointer(marginals[4]), side, work
            )


@inline
def list_if_taken(
    vectors: Pointer, places: Pointer, count: int, row: int, column: int, counts: Vector
) -> int:
    store(vectors, count * LANES, counts)
    places[2 * count], places[2 * count + 1] = row, column
    return count + some(counts > 0)


@inline
def _moments(shares: Pointer, size: int) -> tuple[float, float, float, int]:
    """The mean, variance and entropy of a distribution over 0, 1, ..., and how many are taken."""
    means = variances = entropies = splat(0.0)
    taken, numbers = splat(np.int32(0)), lane_numbers()
    for first in range(0, size, LANES):
        means += (numbers + first) * load(shares, first)
    mean = total(means)
    for first in range(0, size, LANES):
        share, distance = load(shares, first), numbers + first - mean
        variances += distance * distance * share
        entropies -= share * log2(share)
        taken += convert(share > 0, np.int32)
    return mean, total(variances), total(entropies) if total(taken) > 1 else 0.0, total(taken)


@inline
def _find_marginals(
    vectors: Pointer,
    places: Pointer,
    count: int,
    levels: int,
    folded: bool,
    marginals: NDArray[Any],
) -> float:
    """Fill in the shares of each i, j, i + j and |i - j|, and give the number of pairs."""
    rows, columns, sums = pointer(marginals[0]), pointer(marginals[1]), pointer(marginals[2])
    differences = advance(pointer(marginals[3]), marginals.shape[1] // 2)
    for cell in range(4 * marginals.shape[1]):
        rows[cell] = 0
    for n in range(count):
        i, j, counts = places[2 * n], places[2 * n + 1], load(vectors, n * LANES)
        rows[i] += total(counts)
        add_to(columns, j, counts)
        add_to(sums, i + j, counts)
        add_to(differences, j - i, counts)
    pairs = 0.0
    for k in range(levels):
        pairs += rows[k]
        differences[k] += differences[-k] if k else 0.0
        if folded:
            rows[k] = columns[k] = (rows[k] + columns[k]) / 2
    for cell in range(4 * marginals.shape[1]):
        rows[cell] /= pairs
    return pairs


@subroutine
def sum_listed(
    vectors: Pointer,
    places: Pointer,
    count: int,
    levels: int,
    folded: bool,
    marginals: NDArray[np.float64],
    out: Pointer,
) -> int:
    """Write all the sums but the last, and give `side`.

    A `folded` matrix is symmetric, and is given as the counts of each unordered pair, at i <= j.
    This leaves p(i, j) / sqrt(p(i) p(j)) in the vectors, and sqrt(p(j)) in the fifth marginal.
    """
    if not count:
        return 0
    pairs = _find_marginals(vectors, places, count, levels, folded, marginals)
    pitch = marginals.shape[1] // 2
    rows, columns, sums = pointer(marginals[0]), pointer(marginals[1]), pointer(marginals[2])
    differences, roots = advance(pointer(marginals[3]), pitch), pointer(marginals[4])
    row_scales, column_scales = advance(roots, pitch), pointer(marginals[5])
    row_mean, row_variance, row_entropy, height = _moments(rows, levels)
    column_mean, column_variance, column_entropy, width = _moments(columns, levels)
    for k in range(0, levels, LANES):
        store(roots, k, root(load(columns, k)))
        store(row_scales, k, 1 / root(load(rows, k)))
        store(column_scales, k, where(load(columns, k) > 0, 1 / load(roots, k), 0.0))

    energies = covariances = informations = largests = splat(0.0)
    shares = pointer(marginals[6:])
    ratios = advance(shares, _BUFFER)
    for first in range(0, count, _AT_A_TIME):
        size = 0
        for n in range(first, min(first + _AT_A_TIME, count)):
            i, j = places[2 * n], places[2 * n + 1]
            both, column = load(vectors, n * LANES) / pairs, lane_numbers() + j
            share = where(column == i, both, both * (0.5 if folded else 1.0))
            scale = load(column_scales, j) * row_scales[i]
            largests = maximum(largests, share)
            energies += share * both
            covariances += (column - column_mean) * (i - row_mean) * both
            store(vectors, n * LANES, share * scale)
            # Leaving out the zeros would move the last bit of the values that are pinned.
            taken = lane_bits(both > 0) if folded else 2**LANES - 1
            append(shares, size, both, taken)
            size = append(ratios, size, share * scale * scale, taken)
        store(shares, size, splat(0.0))
        for at in range(0, size, WIDE):  # A logarithm is a long chain, and these go four abreast.
            store(ratios, at, log2(load_wide(ratios, at)))
        for at in range(0, size, LANES):
            informations += load(shares, at) * load(ratios, at)

    sum_mean, sum_variance, sum_entropy, _ = _moments(sums, 2 * levels - 1)
    shade = prominence = 0.0
    for k in range(2 * levels - 1):
        deviation = k + 2 - (sum_mean + 2)
        cube = deviation * deviation * deviation * sums[k]
        shade, prominence = shade + cube, prominence + cube * deviation
    widest = levels
    while not differences[widest - 1]:
        widest -= 1
    difference_mean, difference_variance, difference_entropy, _ = _moments(differences, widest)
    contrast = homogeneity = inverse = normalised_inverse = normalised = inverse_variance = 0.0
    for k in range(widest):
        contrast += k * k * differences[k]
        homogeneity += differences[k] / (1 + k * k)
        inverse += differences[k] / (1 + k)
        normalised_inverse += differences[k] * levels / (levels + k)
        normalised += differences[k] * levels**2 / (levels**2 + k * k)
        inverse_variance += differences[k] / (k * k) if k else 0.0
    side = min(height, width)
    found = MatrixSums(
        total(energies), largest_lane(largests), total(covariances), total(informations),
        float(side),
        row_variance, row_entropy, column_variance, column_entropy,
        sum_mean, sum_variance, sum_entropy,
        difference_mean, difference_variance, difference_entropy,
        contrast, homogeneity, shade, prominence, inverse, normalised_inverse, normalised,
        inverse_variance, math.nan,
    )  # fmt: skip
    store_all(out, found)
    return side
