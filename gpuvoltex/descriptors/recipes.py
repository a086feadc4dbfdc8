"""Each descriptor's settings, and the families of features that they make.

These stand apart from scikit-learn, which takes longer to import than a scan takes to describe,
so that the command line can do without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gpuvoltex.core.checks import choice, grey_scale, one_or_more, real_number, whole_numbers
from gpuvoltex.core.constants import DEFAULT_DISTANCES, DEFAULT_LEVELS, PLANES
from gpuvoltex.core.directions import directions_in
from gpuvoltex.texture.denoising import Denoiser
from gpuvoltex.texture.features import Family
from gpuvoltex.texture.levels import Binning
from gpuvoltex.texture.matrix_features import (
    STATISTICS,
    GradientMatrices,
    IntensityMatrices,
    Pairing,
)
from gpuvoltex.texture.pattern_features import ExtendedPatterns, SlicePatterns


@dataclass(kw_only=True, eq=False, repr=False)
class Recipe:
    value_range: tuple[float, float] | None = None
    percentiles: tuple[float, float] | None = None
    resample: float | Sequence[float | None] | None = None
    interpolation: str = "linear"
    backend: str = "auto"
    output: str = "numpy"
    max_memory: int | str | None = None

    def families(self) -> list[Family]:
        """In the order of their columns. Checks the settings."""
        raise NotImplementedError

    def columns(self, depth: int) -> list[str]:
        return [name for family in self.families() for name in family.columns(depth)]

    def settings(self) -> dict[str, Any]:
        """All that decides the values, as JSON holds it."""
        where_only = "backend", "output", "max_memory"
        names = (setting.name for setting in fields(self) if setting.name not in where_only)
        return {name: np.asarray(getattr(self, name)).tolist() for name in sorted(names)}

    def fixed_depth(self) -> int | None:
        """The number of slices that the columns are for, if it matters and is already known."""
        return None


@dataclass(kw_only=True, eq=False, repr=False)
class _OnPlanes(Recipe):
    planes: Sequence[str] = PLANES

    def _axes(self) -> tuple[int, ...]:
        names = one_or_more("planes", self.planes)
        return tuple(PLANES.index(choice("each of planes", name, PLANES)) for name in names)


@dataclass(kw_only=True, eq=False, repr=False)
class GlcmRecipe(_OnPlanes):
    levels: int = DEFAULT_LEVELS
    bin_width: float | None = None
    distances: Sequence[int] = DEFAULT_DISTANCES

    def families(self) -> list[Family]:
        return [self._intensity(STATISTICS[:1])]

    def _intensity(self, statistics: tuple[str, ...]) -> IntensityMatrices:
        value_range, _ = grey_scale(self.value_range, None)
        binning = Binning.checked(
            self.levels, self.bin_width, value_range[0] if value_range else None
        )
        pairing = Pairing(whole_numbers("distances", self.distances), directions_in(self._axes()))
        return IntensityMatrices(binning, pairing, statistics)


@dataclass(kw_only=True, eq=False, repr=False)
class IglcmRecipe(GlcmRecipe):
    def families(self) -> list[Family]:
        intensity = self._intensity(STATISTICS)
        return [intensity, GradientMatrices(intensity.binning.levels, intensity.pairing)]


@dataclass(kw_only=True, eq=False, repr=False)
class ElbpRecipe(_OnPlanes):
    noise_sigma: float = 18
    radii: Sequence[int] = (2, 4)
    joint: bool = False
    denoiser: str = "native"
    profile: str = "default"

    def families(self) -> list[Family]:
        radii = whole_numbers("radii", self.radii)
        noise_sigma = real_number("noise_sigma", self.noise_sigma, zero=True)
        denoiser = Denoiser(self.denoiser, self.profile)
        return [ExtendedPatterns(radii, self._axes(), bool(self.joint), noise_sigma, denoiser)]


@dataclass(kw_only=True, eq=False, repr=False)
class FusedRecipe(ElbpRecipe, IglcmRecipe):
    def families(self) -> list[Family]:
        return ElbpRecipe.families(self) + IglcmRecipe.families(self)


@dataclass(kw_only=True, eq=False, repr=False)
class LbpRecipe(Recipe):
    def families(self) -> list[Family]:
        return [SlicePatterns()]


RECIPES: dict[str, type[Recipe]] = {
    "fused": FusedRecipe,
    "glcm": GlcmRecipe,
    "iglcm": IglcmRecipe,
    "bm3delbp": ElbpRecipe,
    "lbp2d": LbpRecipe,
}


def recipe_of(descriptor: Any) -> Recipe:
    if isinstance(descriptor, str):
        return RECIPES[choice("descriptor", descriptor, RECIPES)]()
    if not isinstance(descriptor, Recipe):
        raise TypeError(
            f"expected a descriptor such as gpuvoltex.FusedTexture(), not {descriptor!r}"
        )
    return descriptor


def name_of(recipe: Recipe) -> str:
    names = {kind: name for name, kind in RECIPES.items()}
    return next(
        (names[kind] for kind in type(recipe).__mro__ if kind in names), type(recipe).__name__
    )
