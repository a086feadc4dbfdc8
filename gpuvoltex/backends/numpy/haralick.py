"""Haralick's fourteen measures.

Every sum goes by the levels' own numbers, so that empty levels at the top change no bit.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.lanczos import WORK_ROWS, second_singular_value
from gpuvoltex.backends.numpy.simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    bits,
    convert,
    from_bits,
    lane,
    load,
    maximum,
    minimum,
    pointer,
    some,
    splat,
    store,
    total,
)
from gpuvoltex.core.constants import HARALICK, LANCZOS_FIRST_CHECK

_LANE_NUMBERS = np.arange(LANES, dtype=np.float64)
_LOGARITHM = tuple(2 / math.log(2) / power for power in range(21, 0, -2))
_EXPONENT_BITS = 0x7F800000
_MARGINALS = 6


def measure(counts: NDArray[Any], mcc: bool, with_marginals: bool) -> NDArray[np.float64]:
    matrices, levels, _ = counts.shape
    pitch = -(-levels // LANES) * LANES
    measures = np.full((matrices, len(HARALICK) + with_marginals * 3 * levels), np.nan)
    cells = scratch((levels, pitch), np.float64)
    marginals = scratch((_MARGINALS, 2 * pitch), np.float64)
    work = scratch((WORK_ROWS, 4 * pitch + LANCZOS_FIRST_CHECK), np.float64)
    _measure(frozen(counts), mcc, cells, np.empty(2 * levels, np.intp), marginals, work, measures)
    return measures


@inline
def log2(value: Vector) -> Vector:
    """To float64's last digit, for what is not so small that its share of a sum is nothing."""
    value = minimum(maximum(value, 1e-30), 1e30)
    exponent = bits(convert(value * math.sqrt(2), np.float32)) & _EXPONENT_BITS
    power = convert(from_bits(exponent), np.float64)
    ratio = (value - power) / (value + power)
    series = splat(0.0)
    for coefficient in _LOGARITHM:
        series = series * (ratio * ratio) + coefficient
    return series * ratio + (convert(exponent, np.float64) * 2.0**-23 - 127)


@inline
def _moments(shares: Pointer, size: int) -> tuple[float, float, float, int]:
    """The mean, variance and entropy of a distribution over 0, 1, ..., and how many are taken."""
    means = variances = entropies = splat(0.0)
    taken, numbers = splat(np.int32(0)), load(pointer(_LANE_NUMBERS), 0)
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
def _add(target: Pointer, index: int, values: Vector) -> None:
    store(target, index, load(target, index) + values)


@loop
def _measure(
    counts: NDArray[Any],
    mcc: bool,
    cells: NDArray[np.float64],
    occupied: NDArray[np.intp],
    marginals: NDArray[np.float64],
    work: NDArray[np.float64],
    measures: NDArray[np.float64],
) -> None:
    matrices, levels, _ = counts.shape
    pitch, spans = cells.shape[1], pointer(occupied)
    rows, columns, sums = pointer(marginals[0]), pointer(marginals[1]), pointer(marginals[2])
    diagonals = pointer(marginals[3])
    roots = pointer(marginals[4])
    inverse_roots = pointer(marginals[5])
    differences = advance(diagonals, pitch)
    for index in range(matrices):
        for cell in range(marginals.size):
            rows[cell] = 0
        pairs = 0.0
        for i in range(levels):
            source = advance(pointer(counts), (index * levels + i) * levels)
            for j in range(levels):
                pointer(cells)[i * pitch + j] = source[j]
        for i in range(levels):
            in_row, start, stop = splat(0.0), pitch, 0
            for j in range(0, pitch, LANES):
                count = load(pointer(cells), i * pitch + j)
                if some(count > 0):
                    start, stop = min(start, j), j + LANES
                    in_row += count
                    _add(columns, j, count)
                    _add(sums, i + j, count)
                    _add(differences, j - i, count)
            spans[2 * i], spans[2 * i + 1] = min(start, stop), stop
            rows[i] = total(in_row)
            pairs += rows[i]
        if pairs == 0:
            continue
        for k in range(1, levels):
            differences[k] += differences[-k]
        for cell in range(4 * marginals.shape[1]):
            rows[cell] /= pairs

        row_mean, row_variance, row_entropy, height = _moments(rows, levels)
        column_mean, column_variance, column_entropy, width = _moments(columns, levels)
        sum_mean, sum_variance, sum_entropy, _ = _moments(sums, 2 * levels - 1)
        _, difference_variance, difference_entropy, _ = _moments(differences, levels)
        contrast = homogeneity = 0.0
        for k in range(levels):
            contrast += k * k * differences[k]
            homogeneity += differences[k] / (1 + k * k)
            roots[k] = math.sqrt(columns[k])
            inverse_roots[k] = 1 / roots[k] if columns[k] > 0 else 0.0

        # This pass also leaves p / sqrt(rows columns) in the cells, for `mcc`.
        energies = covariances = informations = largest = splat(0.0)
        for i in range(levels):
            line, inverse_root = advance(pointer(cells), i * pitch), 1 / math.sqrt(rows[i])
            for j in range(spans[2 * i], spans[2 * i + 1], LANES):
                share, scale = load(line, j) / pairs, load(inverse_roots, j) * inverse_root
                distance = load(pointer(_LANE_NUMBERS), 0) + j - column_mean
                largest = maximum(largest, share)
                energies += share * share
                covariances += distance * (i - row_mean) * share
                informations += share * log2(share * scale * scale)
                store(line, j, share * scale)

        side = min(height, width)
        information = max(total(informations), 0.0) if side > 1 else 0.0
        out = advance(pointer(measures), index * measures.shape[1])
        out[0] = total(energies)
        out[1] = row_entropy + column_entropy - information
        out[2] = total(covariances) / math.sqrt(row_variance * column_variance) if side > 1 else 1.0
        out[3] = contrast
        out[4] = homogeneity
        out[5] = row_variance
        out[6] = sum_mean + 2  # The formulas number levels from 1.
        out[7] = sum_entropy
        out[8] = sum_variance
        out[9] = difference_entropy
        out[10] = difference_variance
        out[11] = -information / max(row_entropy, column_entropy) if side > 1 else 0.0
        out[12] = math.sqrt(-math.expm1(-2 * information))
        if mcc:
            out[13] = (
                second_singular_value(pointer(cells), pitch, spans, levels, roots, side, work)
                if side > 1
                else 1.0
            )
        if measures.shape[1] > len(HARALICK):
            out = advance(out, len(HARALICK))
            out[0] = 0.0
            for k in range(LANES):
                out[0] = max(out[0], lane(largest, k))
            for k in range(levels):
                out[1 + k] = differences[k]
            for k in range(2 * levels - 1):
                out[1 + levels + k] = sums[k]
