"""Turning a file's axes to the nearest LPS orientation, and back, with no interpolation."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array

Affine = NDArray[np.floating[Any]]
"""Takes an index (z, y, x, 1) to LPS coordinates (left, posterior, superior, 1)."""


@dataclass(frozen=True)
class Turn:
    """Axis n of the turned array is axis `order[n]` of the stored one, reversed if `flips[n]`."""

    order: tuple[int, ...] = (0, 1, 2)
    flips: tuple[bool, ...] = (False, False, False)

    @classmethod
    def nearest(cls, affine: Affine) -> "Turn":
        # Rows: superior, posterior, left, which z, y and x should follow.
        z, y, x = (affine[:3, :3] / spacing_of(affine))[::-1].tolist()
        cosines = {(i, j, k): (z[i], y[j], x[k]) for i, j, k in permutations(range(3))}
        order = max(cosines, key=lambda order: round(sum(map(abs, cosines[order])), 4))
        return cls(order, tuple(cosine < 0 for cosine in cosines[order]))

    def inverse(self) -> "Turn":
        order = tuple(self.order.index(axis) for axis in range(3))
        return Turn(order, tuple(self.flips[axis] for axis in order))

    def array(self, stored: Array) -> Array:
        return stored.transpose(self.order)[
            tuple(slice(None, None, -1 if f else 1) for f in self.flips)
        ]

    def affine(self, stored: Affine, stored_shape: tuple[int, ...]) -> Affine:
        turned = stored[:, [*self.order, 3]]
        for axis in np.flatnonzero(self.flips):
            turned[:, 3] += turned[:, axis] * (stored_shape[self.order[axis]] - 1)
            turned[:, axis] *= -1
        return turned


def spacing_of(affine: Affine) -> tuple[float, float, float]:
    z, y, x = np.linalg.norm(affine[:3, :3], axis=0).tolist()
    return z, y, x


def as_decimal(size: float) -> float:
    """The shortest decimal with the same float32, so that all formats give a voxel one size."""
    return float(str(np.float32(size)))


def affine_from(steps: Array, origin: Array) -> Affine:
    """From the LPS vectors of one step along z, y and x, and the first voxel's position."""
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = np.transpose(steps), origin
    return affine


def affine_of_axes(steps: Array, origin: Array) -> Affine:
    """From the steps along x, y and any z, in two or three coordinates."""
    in_space, corner = np.zeros((3, 3)), np.zeros(3)
    in_space[: len(steps), : len(origin)], corner[: len(origin)] = steps, origin
    if len(steps) == 2:
        normal = np.cross(*in_space[:2])
        in_space[2] = normal / np.linalg.norm(in_space[1])
    return affine_from(in_space[::-1], corner)
