"""Settings and tables of BM3D (Dabov, Foi, Katkovnik and Egiazarian, 2007).

Blocks are matched once, on the noisy image. Stage one takes the closest 8 through a 3-D Haar
transform and a hard threshold. Stage two takes the closest 16 through a 2-D DCT and a Haar
transform across the group, and shrinks them by Wiener gains from stage one's estimate.

Users' tables and models depend on every number here: add a profile, never change one.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 8
CELL = BLOCK // 2
"""Distances are summed over cells, each of which four blocks share."""

HALO = 4 * CELL
"""No search reaches further along an axis."""

BASIC_GROUP = 8
GROUP = 16

HEAT = 3
"""Candidates far apart meet in heats of this many, and only the winners are sorted."""

RANK_BITS = 10
"""A candidate's rank replaces the low bits of its distance, so ties go to the nearer one."""

FAR = 1e18
"""Stands for pixels beyond the image, so that no block there is matched."""

WINDOW = np.kaiser(BLOCK, 2.7).astype(np.float32)
DCT_COSINES = tuple((np.cos(np.arange(BLOCK) * np.pi / (2 * BLOCK)) / 2).astype(np.float32))


@dataclass(frozen=True)
class Profile:
    name: str
    step: int
    """Pixels between reference blocks: `CELL` or a divisor of it."""
    candidates: int
    """How many of the nearest positions are searched; a multiple of `HEAT * GROUP`."""
    dense_radius: int
    """Beyond this, only the positions on a chequerboard or on an axis are candidates."""
    threshold: float
    """Of stage one, in units of sigma."""
    wiener_noise: float
    """The share of the noise variance that stage two assumes."""

    @cached_property
    def search(self) -> NDArray[np.int32]:
        """The candidates' (row, column) offsets, nearest first."""
        square = (np.indices([2 * HALO + 1] * 2, np.int32) - HALO).reshape(2, -1).T
        # Far blocks overlap their neighbours so much that every other one will do.
        sparse = (square.sum(axis=1) % 2 == 0) | (square == 0).any(axis=1)
        square = square[sparse | ((square**2).sum(axis=1) <= self.dense_radius**2)]
        nearest = np.argsort((square**2).sum(axis=1), kind="stable")[: self.candidates]
        assert len(nearest) == self.candidates, "the halo holds too few candidates"
        return np.ascontiguousarray(square[nearest])

    @cached_property
    def reach(self) -> int:
        """The furthest that a candidate lies along either axis."""
        return int(np.abs(self.search).max())


PROFILES = {
    "default": Profile(
        "default", step=4, candidates=336, dense_radius=6, threshold=2.85, wiener_noise=0.75
    ),
    "quality": Profile(
        "quality", step=2, candidates=912, dense_radius=16, threshold=2.85, wiener_noise=0.68
    ),
}


def padded_side(side: Any) -> Any:
    """Images are mirrored out to whole cells, and until they hold a full group of blocks."""
    return np.maximum(-(-side // CELL) * CELL, BLOCK + CELL)


@lru_cache
def mirrored(side: int) -> NDArray[np.int32]:
    """For each pixel along a padded side, the image's pixel that it shows."""
    return np.pad(np.arange(side, dtype=np.int32), (0, padded_side(side) - side), "symmetric")
