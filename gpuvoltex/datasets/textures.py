"""Random solid textures. Each takes a generator and a side, and gives a cube of any scale."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

Cube = NDArray[np.float64]
Texture = Callable[[Generator, int], Cube]


def _filtered_noise(
    rng: Generator, shape: tuple[int, ...], period: float, bandwidth: float, stretch: float = 1
) -> Cube:
    """Noise in a band of frequencies around 1 / period, drawn out along the last axis."""
    axes = [fft.fftfreq(side) for side in shape[:-1]] + [fft.rfftfreq(shape[-1]) * stretch]
    radius = np.sqrt(sum(axis**2 for axis in np.meshgrid(*axes, indexing="ij", sparse=True)))
    period *= rng.uniform(0.9, 1.1)
    band = np.exp(-0.5 * ((radius * period - 1) / bandwidth) ** 2)
    field = fft.irfftn(fft.rfftn(rng.normal(size=shape)) * band, shape)
    return field / field.std()


def _fourier(rng: Generator, side: int, **band: float) -> Cube:
    return _filtered_noise(rng, (side,) * 3, **band)


def _geometric(rng: Generator, side: int, norm: float, radius: float, stretch: float = 1) -> Cube:
    """Overlapping solids of random brightness: octahedra, balls or cubes for norm 1, 2 or inf."""
    cube = np.zeros((side,) * 3)
    for _ in range(int(0.2 * side**3 / (radius**3 * stretch)) + 1):
        radii = radius * rng.uniform(0.7, 1.3) * np.array([1, 1, stretch])
        centre = rng.uniform(0, side, 3)
        box = tuple(
            slice(max(int(c - r), 0), min(int(c + r) + 2, side))
            for c, r in zip(centre, radii, strict=True)
        )
        offsets = (np.moveaxis(np.mgrid[box], 0, -1) - centre) / radii
        cube[box][np.linalg.norm(offsets, norm, axis=-1) <= 1] = rng.uniform(0.3, 1)
    return cube


def _interpolated(
    rng: Generator, side: int, shaped: Callable[[Cube], Any], gap: int, **band: float
) -> Cube:
    """2-D textures `gap` slices apart, blended linearly in between."""
    keys = np.array(
        [shaped(_filtered_noise(rng, (side, side), **band)) for _ in range(side // gap + 3)], float
    )
    before, share = np.divmod(np.arange(side) + rng.integers(gap), gap)
    weight = (share / gap)[:, None, None]
    return keys[before] * (1 - weight) + keys[before + 1] * weight


def _mixed(rng: Generator, side: int, first: str, second: str) -> Cube:
    parts = [TEXTURES[name](rng, side) for name in (first, second)]
    return parts[0] / parts[0].std() + rng.uniform(0.5, 0.8) * parts[1] / parts[1].std()


# Neighbours in this list differ in one respect, so that weak descriptors confuse them.
TEXTURES: dict[str, Texture] = {
    "fourier_fine": partial(_fourier, period=6, bandwidth=0.3),
    "fourier_medium": partial(_fourier, period=8, bandwidth=0.3),
    "fourier_coarse": partial(_fourier, period=11, bandwidth=0.3),
    "fourier_narrow": partial(_fourier, period=8, bandwidth=0.12),
    "fourier_broad": partial(_fourier, period=11, bandwidth=0.7),
    "fourier_streaked": partial(_fourier, period=8, bandwidth=0.3, stretch=1.4),
    "geometric_small_balls": partial(_geometric, norm=2, radius=3.5),
    "geometric_large_balls": partial(_geometric, norm=2, radius=4.5),
    "geometric_small_cubes": partial(_geometric, norm=np.inf, radius=3.5),
    "geometric_large_cubes": partial(_geometric, norm=np.inf, radius=4.5),
    "geometric_octahedra": partial(_geometric, norm=1, radius=5),
    "geometric_ellipsoids": partial(_geometric, norm=2, radius=3.5, stretch=1.5),
    "interpolated_clouds": partial(
        _interpolated, shaped=np.positive, gap=8, period=12, bandwidth=0.6
    ),
    "interpolated_ripples": partial(
        _interpolated, shaped=np.positive, gap=8, period=10, bandwidth=0.2
    ),
    "interpolated_veins": partial(_interpolated, shaped=np.abs, gap=8, period=16, bandwidth=0.4),
    "interpolated_blobs": partial(_interpolated, shaped=np.sign, gap=8, period=12, bandwidth=0.4),
    "interpolated_soft_blobs": partial(
        _interpolated, shaped=np.tanh, gap=8, period=12, bandwidth=0.4
    ),
    "interpolated_quick_clouds": partial(
        _interpolated, shaped=np.positive, gap=6, period=12, bandwidth=0.6
    ),
    "mixed_balls_fine": partial(_mixed, first="geometric_large_balls", second="fourier_fine"),
    "mixed_balls_medium": partial(_mixed, first="geometric_large_balls", second="fourier_medium"),
    "mixed_cubes_fine": partial(_mixed, first="geometric_large_cubes", second="fourier_fine"),
    "mixed_cubes_clouds": partial(
        _mixed, first="geometric_large_cubes", second="interpolated_clouds"
    ),
    "mixed_veins_medium": partial(_mixed, first="interpolated_veins", second="fourier_medium"),
    "mixed_blobs_medium": partial(_mixed, first="interpolated_blobs", second="fourier_medium"),
}
