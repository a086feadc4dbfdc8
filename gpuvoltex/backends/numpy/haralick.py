"""Haralick's fourteen measures, over the occupied levels of each matrix."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import frozen, inline, loop, scratch
from gpuvoltex.backends.numpy.lanczos import WORK_ROWS, largest_singular_value
from gpuvoltex.backends.numpy.simd import LANES, Pointer, advance, pointer
from gpuvoltex.core.constants import HARALICK, LANCZOS_FIRST_CHECK


def measure(counts: NDArray[Any], mcc: bool) -> NDArray[np.float64]:
    matrices, levels, _ = counts.shape
    pitch = -(-levels // LANES) * LANES
    measures = np.full((matrices, len(HARALICK)), np.nan)
    marginals = np.empty((6, 2 * levels))
    occupied = np.empty(levels, np.intp)
    centred = scratch((levels if mcc else 0, pitch), np.float64)
    work = scratch((WORK_ROWS, 4 * pitch + LANCZOS_FIRST_CHECK), np.float64)
    _measure(frozen(counts), marginals, occupied, centred, work, measures)
    return measures


@inline
def _moments(shares: Pointer, size: int) -> tuple[float, float, float, int]:
    """The mean, variance and entropy of a distribution over 0, 1, ..., and how many are taken."""
    mean = variance = entropy = 0.0
    taken = 0
    for value in range(size):
        mean += value * shares[value]
    for value in range(size):
        if shares[value] > 0:
            variance += (value - mean) ** 2 * shares[value]
            entropy -= shares[value] * math.log2(shares[value])
            taken += 1
    return mean, variance, entropy if taken > 1 else 0.0, taken


@loop
def _measure(
    counts: NDArray[Any],
    marginals: NDArray[np.float64],
    occupied: NDArray[np.intp],
    centred: NDArray[np.float64],
    work: NDArray[np.float64],
    measures: NDArray[np.float64],
) -> None:
    matrices, levels, _ = counts.shape
    rows = pointer(marginals)
    columns, sums = advance(rows, 2 * levels), advance(rows, 4 * levels)
    differences, roots = advance(rows, 6 * levels), advance(rows, 8 * levels)
    used = pointer(occupied)
    for index in range(matrices):
        matrix = advance(pointer(counts), index * levels * levels)
        for cell in range(marginals.size):
            rows[cell] = 0
        pairs = 0.0
        for i in range(levels):
            in_row = 0.0
            for j in range(levels):
                count = np.float64(matrix[i * levels + j])
                in_row += count
                columns[j] += count
                sums[i + j] += count
                differences[abs(i - j)] += count
            rows[i] = in_row
            pairs += in_row
        if pairs == 0:
            continue
        for cell in range(marginals.size):
            rows[cell] /= pairs

        row_mean, row_variance, row_entropy, height = _moments(rows, levels)
        column_mean, column_variance, column_entropy, width = _moments(columns, levels)
        sum_mean, sum_variance, sum_entropy, _ = _moments(sums, 2 * levels - 1)
        _, difference_variance, difference_entropy, _ = _moments(differences, levels)
        contrast = homogeneity = 0.0
        found = 0
        for k in range(levels):
            contrast += k * k * differences[k]
            homogeneity += differences[k] / (1 + k * k)
            used[found], roots[found] = k, math.sqrt(columns[k])
            found += columns[k] > 0

        energy = covariance = information = 0.0
        pitch = -(-width // LANES) * LANES
        line = pointer(centred)
        for i in range(levels):
            if rows[i] == 0:
                continue
            for k in range(width):
                j = used[k]
                if matrix[i * levels + j] > 0:
                    share = matrix[i * levels + j] / pairs
                    energy += share * share
                    covariance += (i - row_mean) * (j - column_mean) * share
                    information += share * math.log2(share / (rows[i] * columns[j]))
            if centred.size:  # Less the first singular pair, which is always 1.
                row_root = math.sqrt(rows[i])
                for k in range(width):
                    expected = row_root * roots[k]
                    line[k] = matrix[i * levels + used[k]] / (pairs * expected) - expected
                for k in range(width, pitch):
                    line[k] = 0
                line = advance(line, pitch)

        flat = height == 1 or width == 1
        information = 0.0 if flat else max(information, 0.0)
        out = advance(pointer(measures), index * len(HARALICK))
        out[0] = energy
        out[1] = row_entropy + column_entropy - information
        out[2] = 1.0 if flat else covariance / math.sqrt(row_variance * column_variance)
        out[3] = contrast
        out[4] = homogeneity
        out[5] = row_variance
        out[6] = sum_mean + 2  # The formulas number levels from 1.
        out[7] = sum_entropy
        out[8] = sum_variance
        out[9] = difference_entropy
        out[10] = difference_variance
        out[11] = 0.0 if flat else -information / max(row_entropy, column_entropy)
        out[12] = math.sqrt(-math.expm1(-2 * information))
        if centred.size:
            out[13] = 1.0 if flat else largest_singular_value(pointer(centred), height, pitch, work)
