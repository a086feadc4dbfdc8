"""Batches of volumes of any shapes: one flat array, with a table of shapes and offsets.

A batch whose volumes have one shape is a plain (n, z, y, x) array, and any other is `Packed`.
The functions here treat the two alike.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, on_device, to_host

Shapes = NDArray[np.int64]
"""(n, 3): each volume's sides along z, y and x."""
Volumes = Any
"""A batch: a 4-D array or `Packed`."""


@dataclass(frozen=True, eq=False)
class Layout:
    shapes: Shapes

    @classmethod
    def of_segments(cls, lengths: NDArray[np.int64]) -> "Layout":
        """Runs of numbers of these lengths, as volumes of one row."""
        return cls(np.ones((len(lengths), 3), np.int64)).with_sides(2, lengths)

    def with_sides(self, axis: int, sides: NDArray[np.int64]) -> "Layout":
        shapes = self.shapes.copy()
        shapes[:, axis] = sides
        return Layout(shapes)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return self.shapes.prod(axis=1)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each volume begins in the flat array, and last where they end."""
        return offsets_of(self.sizes)

    @cached_property
    def runs(self) -> list[tuple[slice, slice, tuple[int, ...]]]:
        """For each run of volumes of one shape: their numbers, their voxels, and the 4-D shape."""
        changes = np.flatnonzero((self.shapes[1:] != self.shapes[:-1]).any(axis=1)) + 1
        shapes, starts = self.shapes.tolist(), self.starts.tolist()
        return [
            (slice(first, stop), slice(starts[first], starts[stop]), (stop - first, *shapes[first]))
            for first, stop in pairwise([0, *changes.tolist(), len(shapes)])
        ]

    @cached_property
    def bounds(self) -> tuple[int, ...]:
        """The shape of a 4-D array that could hold all the volumes."""
        return len(self.shapes), *self.shapes.max(axis=0).tolist()

    def holding(self, flat: Array) -> Volumes:
        """The batch that has these voxels."""
        is_one_shape = flat.size == math.prod(self.bounds)
        return flat.reshape(self.bounds) if is_one_shape else Packed(flat, self)


@dataclass(frozen=True, eq=False)
class Packed:
    flat: Array
    layout: Layout

    def __len__(self) -> int:
        return len(self.layout.shapes)

    def __getitem__(self, numbers: slice) -> Volumes:
        first, stop, _ = numbers.indices(len(self))
        voxels = slice(*self.layout.starts[[first, stop]].tolist())
        return Layout(self.layout.shapes[numbers]).holding(self.flat[voxels])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.bounds

    @property
    def size(self) -> int:
        return self.flat.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.flat.dtype


def offsets_of(sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of these would begin if they lay end to end, and last their total."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def layout_of(volumes: Volumes) -> Layout:
    if isinstance(volumes, Packed):
        return volumes.layout
    return _of_one_shape(volumes.shape)


@lru_cache(64)
def _of_one_shape(shape: tuple[int, ...]) -> Layout:
    return Layout(np.full((shape[0], 3), shape[1:], np.int64))


def starts_of(volumes: Volumes) -> NDArray[np.int64]:
    return layout_of(volumes).starts


def flat(volumes: Volumes | None) -> Array:
    """All the voxels, one volume after another. A missing mask stays None."""
    if isinstance(volumes, Packed):
        return volumes.flat
    return None if volumes is None else volumes.reshape(-1)


def shaped_like(volumes: Volumes, voxels: Array) -> Volumes:
    """A batch of the same shapes, with these flat voxels."""
    if isinstance(volumes, Packed):
        return Packed(voxels, volumes.layout)
    return voxels.reshape(volumes.shape)


def by_shape(*batches: Volumes | None) -> Iterator[tuple[Any, ...]]:
    """For each run of one shape: the volumes' numbers, then a 4-D view of each batch."""
    if not isinstance(first := batches[0], Packed):
        yield slice(None), *batches
        return
    for numbers, voxels, shape in first.layout.runs:
        yield numbers, *(b if b is None else b.flat[voxels].reshape(shape) for b in batches)


def each_volume(volumes: Volumes) -> Iterator[Array]:
    return (volume for _, run in by_shape(volumes) for volume in run)


def on_host(volumes: Volumes) -> Volumes:
    return shaped_like(volumes, to_host(flat(volumes))) if on_device(flat(volumes)) else volumes


def ranges(starts: Array, counts: Array) -> NDArray[np.int64]:
    """So many whole numbers from each start, end to end."""
    edges = offsets_of(counts)
    return np.arange(edges[-1]) + (starts - edges[:-1]).repeat(counts)
