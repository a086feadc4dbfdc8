"""Rotating a volume within its slices and shifting it, by Keys' cubic interpolation."""

import math

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.jit import inline, loop
from gpuvoltex.backends.numpy.simd import LANES, load, pointer, splat, store

Floats = NDArray[np.float32]
_REACH = 4
"""Enough for the taps, after a shift of up to two slices."""


def moved(values: Floats, to_source: NDArray[np.float64], across: float) -> Floats:
    """The slices are the last axis. Edges are repeated.

    `to_source` takes a pixel's (row, column, 1) to the place that it is read from.
    """
    # Vectors run past each column's end. Working about the first value keeps a flat volume flat.
    given, found = np.empty((2, values.size + LANES), np.float32)
    np.subtract(values.ravel(), values.flat[0], out=given[:-LANES])
    given[-LANES:] = 0
    column = np.zeros(values.shape[2] + 2 * _REACH + LANES, np.float32)
    _move(given, values.shape, to_source, across, values.flat[0], column, found)
    return found[:-LANES].reshape(values.shape)


@inline
def _taps(place: float) -> tuple[int, tuple[np.float32, ...]]:
    """The first of the four voxels around a place, and their weights."""
    before, single = math.floor(place), np.float32
    t = place - before
    u = 1 - t
    near = single(u + t * u * (1 - 1.5 * t)), single(t + t * u * (1 - 1.5 * u))
    return before - 1, (single(-t * u * u / 2), near[0], near[1], single(-u * t * t / 2))


@loop
def _move(
    given: Floats,
    shape: tuple[int, ...],
    to_source: NDArray[np.float64],
    across: float,
    origin: np.float32,
    room: Floats,
    found: Floats,
) -> None:
    (height, width, depth), source, column = shape, pointer(given), pointer(room)
    first_slice, slice_weights = _taps(across)
    for pixel in range(height * width):
        y, x = divmod(pixel, width)
        top, row_weights = _taps(to_source[0, 0] * y + to_source[0, 1] * x + to_source[0, 2])
        left, weights = _taps(to_source[1, 0] * y + to_source[1, 1] * x + to_source[1, 2])
        for z in range(0, depth, LANES):
            sums = splat(np.float32(0))
            for i in range(4):
                row = min(max(top + i, 0), height - 1) * width
                for j in range(4):
                    at = (row + min(max(left + j, 0), width - 1)) * depth
                    sums += load(source, at + z) * (row_weights[i] * weights[j])
            store(column, _REACH + z, sums)
        for z in range(_REACH):
            column[z], column[_REACH + depth + z] = column[_REACH], column[_REACH + depth - 1]
        for z in range(0, depth, LANES):
            sums = splat(np.float32(0))
            for k in range(4):
                sums += load(column, _REACH + first_slice + k + z) * slice_weights[k]
            store(pointer(found), pixel * depth + z, sums + origin)
