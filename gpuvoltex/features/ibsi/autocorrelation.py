"""Moran's I and Geary's C, with every pair of voxels weighted by one over their distance.

The sums over all pairs are convolutions, so they are taken in the spectrum, by Parseval's theorem.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.slabs import split

_SMALL_BOX = 2**17
"""Up to so many voxels float64 costs little. Beyond, float32 errs by about a millionth."""


def moran_and_geary(
    backend: Backend, scores: Array, mask: Array, spacing: Any
) -> tuple[float, float]:
    """`scores` have a mean of 0 and a variance of 1 in the mask, and are 0 outside it."""
    from scipy.fft import next_fast_len

    xp, fft, dtype = backend.xp, backend.fft, np.float64 if mask.size <= _SMALL_BOX else np.float32
    halves = [next_fast_len(side, True) for side in mask.shape]  # Twice that, and nothing wraps.
    weights = _spectrum_of_weights(backend, halves, spacing, dtype)
    weights[..., 1:-1] *= 2  # For the half of the spectrum that a real transform leaves out.
    weights = weights.repeat(2, axis=2)  # For real and imaginary parts.
    z, y = (xp.asarray(half - abs(half - np.arange(2 * half))) for half in halves[:2])
    scores = scores.astype(dtype)
    partly = [
        fft.fft(fft.rfft(field, 2 * halves[2]), 2 * halves[1], 1)
        for field in (mask.astype(dtype), scores, scores**2)
    ]
    sums: Any = 0
    for rows in split(slice(0, len(y)), backend.batch_voxels // 16 // (len(z) * halves[2])):
        ones, firsts, squares = (
            xp.ascontiguousarray(fft.fft(own[:, rows], len(z), 0)).view(dtype) for own in partly
        )
        weight = weights[:, y[rows]][z]
        nearness, pulled = ones * weight, firsts * weight
        pairs = (nearness, ones), (pulled, firsts), (nearness, squares)
        sums += xp.stack([xp.einsum("zyx,zyx->zy", *pair).sum(dtype=float) for pair in pairs])
    total, products, square_sums = to_host(sums)
    voxels = int(mask.sum())
    return products / total, (voxels - 1) / voxels * (square_sums - products) / total


def _spectrum_of_weights(
    backend: Backend, halves: Sequence[int], spacing: Sequence[float], dtype: Any
) -> Array:
    """It is real and even, so one octant tells all."""
    xp = backend.xp
    z, y, x = (
        xp.asarray((np.arange(half + 1) * size / min(spacing)) ** 2, dtype)
        for half, size in zip(halves, spacing, strict=True)
    )
    squares = z[:, None, None] + y[:, None] + x
    squares[0, 0, 0] = np.inf
    octant = 1 / xp.sqrt(squares)
    for _ in range(3):
        octant = backend.fft.rfft(
            xp.concatenate([octant, octant[..., -2:0:-1]], axis=2)
        ).real.transpose(2, 0, 1)
    return xp.ascontiguousarray(octant)
