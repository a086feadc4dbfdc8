"""The offsets along which voxels are paired."""

from collections.abc import Sequence
from itertools import product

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


def opposite(offset: Offset) -> Offset:
    return -offset[0], -offset[1], -offset[2]


def fits(offset: Offset, shape: Sequence[int]) -> bool:
    """Whether a volume of this shape holds any pair at this offset."""
    return all(abs(step) < side for step, side in zip(offset, shape, strict=True))
