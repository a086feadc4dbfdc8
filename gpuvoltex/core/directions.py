"""The offsets along which voxels are paired."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

Offset = tuple[int, int, int]

DIRECTIONS: tuple[Offset, ...] = tuple(
    (dz, dy, dx) for dz, dy, dx in product((-1, 0, 1), repeat=3) if (dz, dy, dx) > (0, 0, 0)
)


def offsets_at(
    distances: Sequence[int], directions: Sequence[Offset] = DIRECTIONS
) -> tuple[Offset, ...]:
    """Every direction at the first distance, then at the next."""
    return tuple((d * dz, d * dy, d * dx) for d in distances for dz, dy, dx in directions)


def directions_in(planes: Sequence[int]) -> tuple[Offset, ...]:
    """The directions that stay within a slice of one of these planes; all, for all three."""
    if len(planes) == 3:
        return DIRECTIONS
    return tuple(step for step in DIRECTIONS if any(step[axis] == 0 for axis in planes))


def face_steps(directions: Sequence[Offset]) -> tuple[Offset, ...]:
    """Those of the directions that go along an axis."""
    return tuple(step for step in directions if sum(map(abs, step)) == 1)


def opposite(offset: Offset) -> Offset:
    return -offset[0], -offset[1], -offset[2]


def fits(offset: Offset, shape: Sequence[int]) -> bool:
    """Whether a volume of this shape holds any pair at this offset."""
    return all(abs(step) < side for step, side in zip(offset, shape, strict=True))


@cache
def zone_links(directions: tuple[Offset, ...]) -> NDArray[np.uint16]:
    """For each set of a voxel's earlier neighbours, one from each group of them that touch.

    Bit k is the neighbour one `directions[k]` back. Those that touch are in one zone already,
    so a voxel that joins these few joins them all.
    """
    steps, bits = np.array(directions), 1 << np.arange(len(directions))
    sets = np.arange(2 ** len(directions))
    beside, touching = np.zeros_like(sets), {(0, 0, 0), *directions, *map(opposite, directions)}
    for bit, step in zip(bits, steps, strict=True):
        beside[sets & bit != 0] |= bits @ [tuple(other - step) in touching for other in steps]
    links, reached = np.zeros_like(sets), np.zeros_like(sets)
    for bit in bits:
        links |= sets & bit & ~reached
        while not np.array_equal(reached, wider := beside[reached | links] & sets):
            reached = wider
    return links.astype(np.uint16)
