"""Settings and tables of BM3D (Dabov, Foi, Katkovnik and Egiazarian, 2007).

Blocks are matched once, on the noisy image. Stage one takes the closest 8 through a 3-D Haar
transform and a hard threshold. Stage two takes the closest 16 through a 2-D DCT and a Haar
transform across the group, and shrinks them by Wiener gains from stage one's estimate.

Users' tables and models depend on every number here: add a profile, never change one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

BLOCK = 8
CELL = BLOCK // 2
"""Distances are summed over cells, each of which four blocks share."""

BASIC_GROUP = 8
GROUP = 16

RANK_BITS = 10
"""A candidate's rank replaces the low bits of its distance, so ties go to the nearer one."""

FAR = 1e18
"""Stands for pixels beyond the image, so that no block there is matched."""

WINDOW = np.kaiser(BLOCK, 2.7).astype(np.float32)
DCT_COSINES = tuple(np.float32(np.cos(np.arange(BLOCK) * np.pi / (2 * BLOCK)) / 2))


@dataclass(frozen=True)
class Profile:
    step: int
    """Pixels between reference blocks: `CELL` or a divisor of it."""
    candidates: int
    """How many of the nearest positions are searched; a multiple of `GROUP`."""
    threshold: float
    """Of stage one, in units of sigma."""
    wiener_noise: float
    """The share of the noise variance that stage two assumes."""

    @cached_property
    def search(self) -> NDArray[np.int32]:
        """The candidates' (row, column) offsets, nearest first."""
        square = (np.indices((41, 41), np.int32) - 20).reshape(2, -1).T
        nearest = np.argsort((square**2).sum(axis=1), kind="stable")[: self.candidates]
        return np.ascontiguousarray(square[nearest])

    @cached_property
    def reach(self) -> int:
        """The furthest that a candidate lies along either axis, in whole cells' pixels."""
        return -(-int(np.abs(self.search).max()) // CELL) * CELL


PROFILES = {
    "default": Profile(step=4, candidates=432, threshold=2.8, wiener_noise=0.8),
    "quality": Profile(step=2, candidates=864, threshold=2.8, wiener_noise=0.8),
}


def padded_side(side: int) -> int:
    """Images are mirrored out to whole cells, and until they hold a full group of blocks."""
    return max(-(-side // CELL) * CELL, BLOCK + CELL)


def mirrored(side: int) -> NDArray[np.int32]:
    """For each pixel along a padded side, the image's pixel that it shows."""
    return np.pad(np.arange(side, dtype=np.int32), (0, padded_side(side) - side), "symmetric")
