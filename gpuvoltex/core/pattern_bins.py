"""Tables for 3-D patterns: the 26 bits of a code, its rotations, and the bins that codes fall in.

A bin is the set of codes that have given values at given bits: a leaf of a tree, or one whole
code. Both tables are indexed by a code's three parts of nine bits, whose rows are then combined.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
CODE_BITS = len(NEIGHBOURS)
UNCODED = 2**32 - 1
ROTATIONS = 24
MAX_PATTERN_BINS = 4096
PARTS, PART_BITS = 3, 9
BINS_AT_ONCE = 256

PART_CODES = (
    np.arange(2**PART_BITS, dtype=np.uint32)
    << PART_BITS * np.arange(PARTS, dtype=np.uint32)[:, None]
)
"""(parts, 512): each value of each part, in its place in a code."""


@cache
def rotation_table() -> NDArray[np.uint32]:
    """(parts, 512, 24): where each part's bits go under each rotation of the cube."""
    turns = [
        np.diag(signs)[list(order)]
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ]
    bit_of = {tuple(step): bit for bit, step in enumerate(NEIGHBOURS.tolist())}
    moved = [
        [1 << bit_of[tuple(step)] for step in (NEIGHBOURS @ turn).tolist()]
        for turn in turns
        if np.linalg.det(turn) > 0
    ]
    return ((PART_CODES[..., None] >> np.arange(CODE_BITS) & 1) @ np.transpose(moved)).astype(
        np.uint32
    )


@dataclass(frozen=True, eq=False)
class PatternBins:
    """Bins that share no code. A code is in bin n if `code & bit_mask[n] == values[n]`."""

    bit_mask: NDArray[np.uint32]
    values: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.bit_mask)

    @cached_property
    def table(self) -> NDArray[np.uint32]:
        """(parts, 512, bins / 32): a bit for each bin that each part's value allows."""
        allowed = (PART_CODES[..., None] ^ self.values) & self.bit_mask & PART_CODES[
            :, -1:, None
        ] == 0
        padded = np.pad(allowed, [(0, 0), (0, 0), (0, -len(self) % BINS_AT_ONCE)])
        return np.packbits(padded, axis=-1, bitorder="little").view("<u4").astype(np.uint32)
