"""Tables for the sliding windows of texture maps."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.constants import HARALICK, WINDOW_UNIT

SLIDING = HARALICK[:-1]
"""The measures that follow from sums which a window can keep as it slides: all but `mcc`."""
_COUNTED = ("energy", "entropy", "sum_entropy", "difference_entropy", "imc1", "imc2")


def counters(levels: int, measures: tuple[int, ...]) -> int:
    """How many a window keeps: of each difference, level, sum and unordered pair, or none."""
    if not any(SLIDING[number] in _COUNTED for number in measures):
        return 0
    needed = 4 * levels + levels * (levels + 1) // 2
    return needed + needed % 2


@lru_cache(16)
def tables(levels: int, radius: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """In `WINDOW_UNIT`s: n log n of each count, and 1 / (1 + d²) of each difference."""
    counts = np.arange(2 * (2 * radius + 1) ** 3 + 1)
    return (
        np.rint(counts * np.log2(counts.clip(1)) / WINDOW_UNIT).astype(np.int64),
        np.rint(1 / (1 + np.arange(levels) ** 2) / WINDOW_UNIT).astype(np.int64),
    )


def slots(measures: tuple[int, ...]) -> NDArray[np.int32]:
    """Each sliding measure's place among these, or -1."""
    places = np.full(len(SLIDING), -1, np.int32)
    places[list(measures)] = range(len(measures))
    return places
