"""Weights and sampling positions of the gradient and of the binary patterns."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_bell = np.exp(-(np.arange(-2, 3) ** 2) / (2 * 2.0**2))
GAUSSIAN = (_bell / _bell.sum()).astype(np.float32)
"""One axis of the 5x5x5 smoothing filter, sigma 2."""

SOBEL_CORNER, SOBEL_EDGE, SOBEL_CENTRE = np.array([1, 3, 6], np.float32)
"""MATLAB's 3-D Sobel weights on the 3x3 plane across the derivative's axis."""

GRADIENT_REACH = 3
"""Voxels that smoothing and Sobel together read on each side."""

RING_SAMPLES = 8
NON_UNIFORM = RING_SAMPLES + 1
RIU2_CODES = NON_UNIFORM + 1
ELBP_BINS = (2, RIU2_CODES, RIU2_CODES)
"""Axes of the joint histogram: centre (CI), neighbours (NI), radial difference (RD)."""


@cache
def _ring_taps(radius: int) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
    angles = np.arange(RING_SAMPLES) * (2 * np.pi / RING_SAMPLES)
    # Rounding puts the samples on the axes exactly on their pixels.
    row, column = np.round([-radius * np.sin(angles), radius * np.cos(angles)], 12)
    down, right = row % 1, column % 1
    rows = np.stack([np.floor(row), np.floor(row), np.ceil(row), np.ceil(row)], axis=1)
    columns = np.stack([np.floor(column), np.ceil(column)] * 2, axis=1)
    weights = np.stack(
        [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right], axis=1
    )
    return rows.astype(np.int32), columns.astype(np.int32), weights.astype(np.float32)


@cache
def ring_steps(radius: int) -> NDArray[np.int32]:
    """The rows, then the columns, of the taps of the rings at `radius` and `radius - 1`.

    Each has the shape (2 rings, 8 samples, 4 taps). An even sample lies on a pixel, so its first
    tap is all of it.
    """
    return np.stack([_ring_taps(radius)[:2], _ring_taps(radius - 1)[:2]], axis=1)


@cache
def ring_weights(radius: int) -> NDArray[np.float32]:
    """The bilinear weight of each of those taps."""
    return np.stack([_ring_taps(radius)[2], _ring_taps(radius - 1)[2]])
