"""The sums that the backends take over each kind of matrix, in the order in which they give them.

The formulas that turn them into features stand once, in `features/`. Levels count from 0 in
`MatrixSums`, and from 1 in the others.
"""

from typing import Any, NamedTuple


class MatrixSums(NamedTuple):
    """Of a co-occurrence matrix p(i, j) that sums to 1. All are NaN if it has no pair."""

    energy: Any
    largest: Any
    covariance: Any
    information: Any
    """The mutual information of i and j."""
    side: Any
    """The number of rows that have a pair or, if fewer, of such columns."""
    row_variance: Any
    row_entropy: Any
    column_variance: Any
    column_entropy: Any
    sum_mean: Any
    sum_variance: Any
    sum_entropy: Any
    difference_mean: Any
    difference_variance: Any
    difference_entropy: Any
    contrast: Any
    homogeneity: Any
    cluster_shade: Any
    cluster_prominence: Any
    inverse_difference: Any
    normalised_inverse_difference: Any
    normalised_homogeneity: Any
    inverse_variance: Any
    second_singular_value: Any
    """Of p(i, j) / sqrt(p(i) p(j)), if it was asked for and `side` is over 1."""


class EmphasisSums(NamedTuple):
    """Of a matrix that counts runs, zones or dependences by their level and a size."""

    small: Any
    large: Any
    dark: Any
    bright: Any
    small_dark: Any
    small_bright: Any
    large_dark: Any
    large_bright: Any
    """These eight are the means of the size and the level, each to the power of 2 or -2."""
    count: Any
    level_squares: Any
    """The sum of the squares of each level's count."""
    size_squares: Any
    level_variance: Any
    size_variance: Any
    entropy: Any
    energy: Any


class ToneSums(NamedTuple):
    """Of the n(i) voxels of each level that have a neighbour, whose levels differ from their
    neighbours' means by s(i) in all. Sums over pairs are of the levels i < j that occur."""

    voxels: Any
    levels: Any
    difference: Any
    """Σ s(i)"""
    weighted_difference: Any
    """Σ n(i) s(i)"""
    contrast: Any
    """Σ n(i) n(j) (i - j)²"""
    unevenness: Any
    """Σ |i n(i) - j n(j)|"""
    complexity: Any
    """Σ |i - j| (n(i) s(i) + n(j) s(j)) / (n(i) + n(j))"""
    strength: Any
    """Σ (n(i) + n(j)) (i - j)²"""


class CentralSums(NamedTuple):
    """Of the values in some range, and of their deviations d from a centre."""

    voxels: Any
    first: Any
    absolute: Any
    """Σ |d|"""
    second: Any
    third: Any
    fourth: Any


MATRIX_SUMS, EMPHASIS_SUMS, TONE_SUMS, CENTRAL_SUMS = (
    len(sums._fields) for sums in (MatrixSums, EmphasisSums, ToneSums, CentralSums)
)
