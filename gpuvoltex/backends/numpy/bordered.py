"""Volumes laid out so that each of a voxel's 26 neighbours is one stride away, with no test."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.directions import DIRECTIONS

_VECTOR = 8
"""No row is shorter, and a loop may read so many elements too far."""


@dataclass(frozen=True)
class Bordered:
    """A flat int16 batch, with filling after each row, plane and volume, and at both ends."""

    flat: Array
    volumes: int
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, batch: Array, filling: int) -> "Bordered":
        volumes, depth, height, width = batch.shape
        layout = cls(None, volumes, (depth, height, width))
        start, stop = layout.start, layout.start + volumes * layout.size
        flat = np.full(stop + start, filling, np.int16)
        flat[start:stop].reshape(volumes, *layout.sides)[:, :depth, :height, :width] = batch
        return cls(flat, volumes, layout.shape)

    @property
    def sides(self) -> tuple[int, int, int]:
        depth, height, width = self.shape
        return depth + 1, height + 1, max(width + 1, _VECTOR + 1)

    @property
    def axis_strides(self) -> tuple[int, int, int]:
        _, height, width = self.sides
        return height * width, width, 1

    @property
    def strides(self) -> NDArray[np.int32]:
        """Of each of the `DIRECTIONS`; all are positive, and the first is 1."""
        return np.dot(DIRECTIONS, self.axis_strides).astype(np.int32)

    @property
    def start(self) -> int:
        """Where the first volume is."""
        return sum(self.axis_strides) + _VECTOR

    @property
    def size(self) -> int:
        """From one volume to the next."""
        return self.sides[0] * self.axis_strides[0]

    @property
    def length(self) -> int:
        """The part of `size` that holds voxels."""
        return self.shape[0] * self.axis_strides[0]

    @property
    def extent(self) -> tuple[int, int, int]:
        return self.start, self.size, self.length
