"""The image types of pyradiomics, under its names. Its LoG and its wavelets are not IBSI's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from gpuvoltex.backends.packed import Volumes, flat, shaped_like
from gpuvoltex.core.constants import EVEN_PERIOD, NEAREST, WHOLE_SCAN
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.separable import laplacian, wavelet_kernels
from gpuvoltex.filters.source import Cascade, Frame, Kernel, Source
from gpuvoltex.regions.stack import beside_voxels

_DECAYS, _FREQUENCIES = (-1.3932, -1.3732), (0.6681, 2.0787)
_GAUSSIAN = (1.3530, -0.3531), (1.8151, 0.0902)
_SECOND_DERIVATIVE = (-1.3563, 0.3446), (5.2318, -2.2355)
"""The cosines' and sines' weights in two damped waves, after Farnebäck and Westin, "Improving
Deriche-style recursive Gaussian filters" (2006), as ITK uses them."""
_CUTOFF = 9
"""Standard deviations, by which the waves have fallen to a few millionths."""


@dataclass(frozen=True, repr=False)
class RecursiveLoG(Filter):
    """ITK's recursive Laplacian of a Gaussian, scaled by sigma², as the kernel it amounts to."""

    sigma: float

    _needs_spacing = True

    @property
    def names(self) -> list[str]:
        return [f"log-sigma-{str(self.sigma).replace('.', '-')}-mm-3D"]

    @property
    def _boundary(self) -> int:
        return NEAREST

    def _reach_along(self, spacing: float) -> int:
        return math.ceil(_CUTOFF * self.sigma / spacing)

    def _responses(self, source: Source) -> Iterator[Volumes]:
        axes = source.frame.axes(3)
        pairs = [_recursive_gaussian(self.sigma / source.frame.spacing[axis]) for axis in axes]
        yield laplacian(self._around(source), axes, pairs, NEAREST)


@lru_cache(256)
def _recursive_gaussian(sigma: float) -> tuple[Kernel, Kernel]:
    far, reach = math.ceil(4 * _CUTOFF * sigma), math.ceil(_CUTOFF * sigma)
    steps = abs(np.arange(-far, far + 1)) / sigma
    waves = np.exp(np.outer(np.add(_DECAYS, np.multiply(_FREQUENCIES, 1j)), steps))
    smooth, curved = (
        cosines @ waves.real + sines @ waves.imag
        for cosines, sines in (_GAUSSIAN, _SECOND_DERIVATIVE)
    )
    smooth /= smooth.sum()
    curved -= curved.sum() * smooth
    curved *= 2 / (curved @ steps**2)
    # The end taps take the tails, so that a constant is still answered exactly.
    ends = [0, *range(far - reach + 1, far + reach + 1)]
    return tuple(np.add.reduceat(smooth, ends).tolist()), tuple(
        np.add.reduceat(curved, ends).tolist()
    )


@dataclass(frozen=True, repr=False)
class StationaryWavelet(Filter):
    """Each level applies the first level's kernels again. Only the last has a low-pass image."""

    wavelet: str
    start_level: int
    level: int
    only: int | None = None
    """The number of the one image that is wanted, if not all are."""

    @property
    def names(self) -> list[str]:
        return [f"wavelet{level if level > 1 else ''}-{band}" for level, band in self._bands]

    @property
    def _bands(self) -> list[tuple[int, str]]:
        lowest, *others = map("".join, product("LH", repeat=self.dimensions or 3))
        bands = [*product(range(1, self.level + 1), others), (self.level, lowest)]
        return bands if self.only is None else [bands[self.only]]

    @property
    def _boundary(self) -> int:
        return EVEN_PERIOD

    def _cascade(self, level: int, letter: str) -> Cascade:
        kernels = wavelet_kernels(self.wavelet)
        return tuple((*kernels[own], 0.0) for own in "L" * (self.start_level + level - 1) + letter)

    def _reach_along(self, spacing: float) -> int:
        return (self.start_level + self.level) * (len(wavelet_kernels(self.wavelet)["L"]) // 2)

    def _one_by_one(self) -> Sequence[Filter]:
        return [replace(self, only=number) for number in range(len(self._bands))]

    def _responses(self, source: Source) -> Iterator[Volumes]:
        bands = ([self._cascade(level, letter) for letter in band] for level, band in self._bands)
        return self._around(source).separably(
            bands, source.frame.axes(self.dimensions), EVEN_PERIOD
        )


@dataclass(frozen=True, repr=False)
class GradientMagnitude(Filter):
    uses_spacing: bool

    @property
    def names(self) -> list[str]:
        return ["gradient"]

    def _reach_along(self, spacing: float) -> int:
        return 1

    def _responses(self, source: Source) -> Iterator[Volumes]:
        steps = [0.5 / (size if self.uses_spacing else 1) for size in source.frame.spacing]
        kernels = [[((1.0, 0.0, -1.0),) * (axis == own) for axis in range(3)] for own in range(3)]
        parts = list(self._around(source).separably(kernels, range(3), NEAREST))
        squares = sum(
            (flat(part) * np.float64(step)) ** 2 for part, step in zip(parts, steps, strict=True)
        )
        yield shaped_like(parts[0], source.backend.xp.sqrt(squares))


@dataclass(frozen=True, repr=False)
class Rescaled(Filter):
    """A function of each value, scaled so that the image's greatest magnitude stays the same."""

    function: str

    @property
    def names(self) -> list[str]:
        return [self.function]

    def _margin(self, frame: Frame) -> list[int]:
        return [WHOLE_SCAN] * 3

    def _responses(self, source: Source) -> Iterator[Volumes]:
        xp, volumes = source.backend.xp, source.around((0, 0, 0), NEAREST, np.float64).values
        x = flat(volumes)
        top = beside_voxels(
            source.backend, volumes, np.where(source.largest > 0, source.largest, 1)
        )
        functions = {
            "square": lambda: (x * (1 / xp.sqrt(top))) ** 2,
            "squareroot": lambda: xp.sign(x) * xp.sqrt(abs(x) * top),
            "logarithm": lambda: xp.sign(x) * xp.log1p(abs(x)) * (top / xp.log1p(top)),
            "exponential": lambda: xp.exp(x * (xp.log(top) / top)),
        }
        yield shaped_like(volumes, functions[self.function]())
