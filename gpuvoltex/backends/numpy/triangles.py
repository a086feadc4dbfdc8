"""Covering a set of offsets with triangles, so that one count serves three matrices.

The levels at the voxels x, x + b and x + c, counted together, sum out to the matrices of the
offsets b, c and c - b. The 26 usual offsets need 9 triangles.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuvoltex.core.directions import Offset

UNUSED = -1
_ORIGIN = (0, 0, 0)


class Triangle(NamedTuple):
    b: Offset
    c: Offset
    matrices: tuple[int, int, int]
    """Which of the offsets asked for are b, c and c - b."""


def singly(offsets: dict[int, Offset]) -> list[Triangle]:
    """One flat triangle for each offset, for when a table of triples would be too large."""
    return [Triangle(_ORIGIN, c, (UNUSED, UNUSED, index)) for index, c in offsets.items()]


def in_threes(offsets: dict[int, Offset]) -> Sequence[Triangle]:
    return _cover(tuple(offsets.items()))


@lru_cache(64)
def _cover(numbered: tuple[tuple[int, Offset], ...]) -> tuple[Triangle, ...]:
    """Side b stays within a plane, so that all three pairs start in the slab that owns x."""
    left = dict(numbered)
    triangles = []
    for index, b in reversed(numbered):
        if b[0] != 0 or index not in left:
            continue
        others = {offset: other for other, offset in left.items() if other != index}
        closing = {c: (c[0], c[1] - b[1], c[2] - b[2]) for c in others}
        fitting = [c for c, third in closing.items() if third in others and third != c]
        if fitting:  # Sides within a plane are scarce, so use them up last.
            c = max(fitting, key=lambda c: (c[0], -abs(c[1]) - abs(closing[c][1])))
            triangles.append(Triangle(b, c, (index, others[c], others[closing[c]])))
            del left[index], left[others[c]], left[others[closing[c]]]
    while left:
        first, b = left.popitem()
        second, c = left.popitem() if left else (UNUSED, _ORIGIN)
        triangles.append(Triangle(b, c, (first, second, UNUSED)))
    return tuple(triangles)
