"""Learning the bins of 3-D patterns from sampled codes (Bhatia, Kale and Peng, 2019)."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.pattern_bins import CODE_BITS, PART_BITS, PARTS, PatternBins

Codes = NDArray[np.uint32]
Counts = NDArray[np.float64]

_BITS_OF_PART = (np.arange(2**PART_BITS)[:, None] >> np.arange(PART_BITS) & 1).astype(float)
_NO_GAIN = 1e-12


def dominant_bins(codes: Codes, count: int) -> PatternBins:
    """The most frequent codes; of equally frequent ones, the lowest."""
    distinct, frequencies = np.unique(codes, return_counts=True)
    chosen = distinct[np.argsort(-frequencies, kind="stable")[:count]]
    return PatternBins(np.full_like(chosen, 2**CODE_BITS - 1), chosen)


class _Node(NamedTuple):
    path: tuple[tuple[int, int], ...]
    """The (bit, value) of each branch from the root."""
    keys: NDArray[np.int64]
    """Of its samples: the class, above the code."""
    counts: Counts
    """(classes, 27): how many have each bit set, and how many there are."""


def _counted(keys: NDArray[np.int64], classes: int) -> Counts:
    labels = keys >> 32 << PART_BITS
    parts = [
        np.bincount(
            labels | keys >> PART_BITS * part & 2**PART_BITS - 1, minlength=classes << PART_BITS
        ).reshape(classes, -1)
        for part in range(PARTS)
    ]
    ones = np.concatenate([part @ _BITS_OF_PART for part in parts], axis=1)[:, :CODE_BITS]
    return np.column_stack([ones, parts[0].sum(axis=1)])


def _total_entropy(counts: Counts) -> Counts:
    """The entropy of each column's classes, times its number of samples."""
    return -(counts * np.log2(np.maximum(counts, 1) / np.maximum(counts.sum(axis=0), 1))).sum(
        axis=0
    )


def tree_bins(
    codes: Codes, labels: NDArray[np.intp], max_leaves: int, min_share: float, min_gain: float
) -> PatternBins:
    """The leaves, from left to right, of a tree that splits on the bit of most information.

    The node whose split tells most about all the samples goes first, which matters at `max_leaves`.
    """
    classes = int(labels.max()) + 1
    leaves: list[tuple[tuple[int, int], ...]] = []
    frontier: list[tuple[float, tuple[tuple[int, int], ...], int, _Node]] = []

    def consider(node: _Node) -> None:
        ones, everyone = node.counts[:, :-1], node.counts[:, -1:]
        told = _total_entropy(everyone) - _total_entropy(ones) - _total_entropy(everyone - ones)
        gains = (told / len(node.keys)).round(12)
        bit = int(gains.argmax())
        if len(node.keys) >= min_share * len(codes) and gains[bit] >= max(min_gain, _NO_GAIN):
            heapq.heappush(frontier, (-told[bit], node.path, bit, node))
        else:
            leaves.append(node.path)

    keys = labels.astype(np.int64) << 32 | codes
    consider(_Node((), keys, _counted(keys, classes)))
    while frontier and len(leaves) + len(frontier) < max_leaves:
        _, path, bit, node = heapq.heappop(frontier)
        is_set = node.keys & 1 << bit != 0
        sides = np.compress(~is_set, node.keys), np.compress(is_set, node.keys)
        smaller = int(len(sides[1]) < len(sides[0]))
        counted = _counted(sides[smaller], classes)
        for value, side in enumerate(sides):
            consider(
                _Node(
                    (*path, (bit, value)),
                    side,
                    counted if value == smaller else node.counts - counted,
                )
            )
    paths = sorted(leaves + [path for _, path, _, _ in frontier])
    return PatternBins(
        np.array([sum(1 << bit for bit, _ in path) for path in paths], np.uint32),
        np.array([sum(value << bit for bit, value in path) for path in paths], np.uint32),
    )
