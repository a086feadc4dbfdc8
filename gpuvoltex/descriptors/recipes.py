"""Each descriptor's settings, and the families of features that they make.

These stand apart from scikit-learn, which takes longer to import than a scan takes to describe,
so that the command line can do without it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from gpuvoltex.core.checks import (
    choice,
    choices,
    one_or_more,
    real_number,
    whole_number,
    whole_numbers,
)
from gpuvoltex.core.constants import DEFAULT_DISTANCES, DEFAULT_LEVELS, PLANES
from gpuvoltex.core.directions import directions_in
from gpuvoltex.core.pattern_bins import MAX_PATTERN_BINS, PatternBins
from gpuvoltex.descriptors.pyradiomics import PyRadiomicsRecipe
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.features.denoising import Denoiser
from gpuvoltex.features.family import Family
from gpuvoltex.features.glcm import (
    STATISTICS,
    GradientMatrices,
    IntensityMatrices,
    Pairing,
)
from gpuvoltex.features.grey_scale import GreyScale
from gpuvoltex.features.ibsi.discretised import AGGREGATIONS
from gpuvoltex.features.ibsi.family import DEFAULT_FAMILIES, DIMENSIONS, FAMILIES, IbsiFeatures
from gpuvoltex.features.ibsi.ivh import IntensitySteps
from gpuvoltex.features.lbp import ExtendedPatterns, SlicePatterns
from gpuvoltex.features.lbp3d import PatternHistogram
from gpuvoltex.features.levels import Binning
from gpuvoltex.regions.resegmentation import Resegmentation


@dataclass(kw_only=True, eq=False, repr=False)
class _OnPlanes(Recipe):
    planes: Sequence[str] = PLANES

    def _axes(self) -> tuple[int, ...]:
        return tuple(map(PLANES.index, choices("planes", self.planes, PLANES)))

    def works_in_slices(self) -> bool:
        return self._axes() == (0,)


@dataclass(kw_only=True, eq=False, repr=False)
class InLevels(Recipe):
    levels: int = DEFAULT_LEVELS
    bin_width: float | None = None

    def binning(self) -> Binning:
        value_range = GreyScale.checked(self.value_range, None).value_range
        start, _ = value_range or Resegmentation.checked(self.resegment, self.outliers).bounds
        return Binning.checked(self.levels, self.bin_width, start if np.isfinite(start) else None)


@dataclass(kw_only=True, eq=False, repr=False)
class IbsiRecipe(InLevels):
    families: Sequence[str] = DEFAULT_FAMILIES
    aggregations: Sequence[str] = ("avg", "comb")
    dimensions: str = "3D"
    ivh_bin_width: float | None = None
    ivh_levels: int | None = None

    def parts(self) -> list[Family]:
        is_all = one_or_more("families", self.families) == ("all",)
        families = tuple(FAMILIES) if is_all else choices("families", self.families, FAMILIES)
        aggregations = choices("aggregations", self.aggregations, AGGREGATIONS)
        dimensions = choice("dimensions", self.dimensions, DIMENSIONS)
        return [
            IbsiFeatures(
                families, aggregations, self.binning(), dimensions, self._intensity_steps()
            )
        ]

    def _intensity_steps(self) -> IntensitySteps:
        width, levels = self.ivh_bin_width, self.ivh_levels
        if width is not None and levels is not None:
            raise ValueError("set ivh_bin_width or ivh_levels, and not both")
        return IntensitySteps(
            None if width is None else real_number("ivh_bin_width", width),
            None if levels is None else whole_number("ivh_levels", levels),
            Resegmentation.checked(self.resegment, None).bounds,
        )

    def works_in_slices(self) -> bool:
        return self.dimensions != "3D"

    def resampled_to(self) -> Any:
        """Slices are not interpolated between, unless a size is given for that."""
        is_one_size = isinstance(self.resample, Real)
        return (
            (None, self.resample, self.resample)
            if is_one_size and self.works_in_slices()
            else self.resample
        )

    def clips_strays(self) -> bool:
        return False  # The standard defines its values.


@dataclass(kw_only=True, eq=False, repr=False)
class GlcmRecipe(InLevels, _OnPlanes):
    distances: Sequence[int] = DEFAULT_DISTANCES

    def parts(self) -> list[Family]:
        return [self._intensity(STATISTICS[:1])]

    def clips_strays(self) -> bool:
        return self.bin_width is None

    def _intensity(self, statistics: tuple[str, ...]) -> IntensityMatrices:
        pairing = Pairing(whole_numbers("distances", self.distances), directions_in(self._axes()))
        return IntensityMatrices(self.binning(), pairing, statistics)


@dataclass(kw_only=True, eq=False, repr=False)
class IglcmRecipe(GlcmRecipe):
    def parts(self) -> list[Family]:
        intensity = self._intensity(STATISTICS)
        return [intensity, GradientMatrices(intensity.binning.levels, intensity.pairing)]

    def clips_strays(self) -> bool:
        return True  # For the gradient, whatever the bins.


@dataclass(kw_only=True, eq=False, repr=False)
class ElbpRecipe(_OnPlanes):
    noise_sigma: float | str = "auto"
    radii: Sequence[int] = (2, 4)
    joint: bool = False
    denoiser: str = "native"
    profile: str = "default"

    def parts(self) -> list[Family]:
        radii = whole_numbers("radii", self.radii)
        sigma = self.noise_sigma
        noise_sigma = None if sigma == "auto" else real_number("noise_sigma", sigma, zero=True)
        denoiser = Denoiser(self.denoiser, self.profile)
        return [ExtendedPatterns(radii, self._axes(), bool(self.joint), noise_sigma, denoiser)]


@dataclass(kw_only=True, eq=False, repr=False)
class FusedRecipe(ElbpRecipe, IglcmRecipe):
    def parts(self) -> list[Family]:
        return ElbpRecipe.parts(self) + IglcmRecipe.parts(self)


@dataclass(kw_only=True, eq=False, repr=False)
class LbpRecipe(Recipe):
    def parts(self) -> list[Family]:
        return [SlicePatterns()]

    def works_in_slices(self) -> bool:
        return True


@dataclass(kw_only=True, eq=False, repr=False)
class LearnedPatternsRecipe(Recipe):
    radii: Sequence[int] = (1,)
    invariant: bool = False
    n_codes: int = 2_000_000
    random_state: Any = 0

    learns = True
    prefix = ""

    def clips_strays(self) -> bool:
        return False

    def checked_radii(self) -> tuple[int, ...]:
        if self.value_range is not None or self.percentiles is not None:
            raise ValueError(
                "3-D patterns compare the values as given, so they take no value_range or"
                " percentiles"
            )
        return whole_numbers("radii", self.radii)

    def check(self) -> None:
        self.preprocessing()
        self.checked_radii()
        self.chosen_filters()

    def _learned(self) -> list[Any]:
        if not hasattr(self, "words_"):
            raise ValueError(
                "this descriptor must learn first: fit it, or train a model and give it to --model"
            )
        return self.words_

    def parts(self) -> list[Family]:
        radii = self.checked_radii()
        return [
            _pattern_histogram(
                self.prefix,
                radius,
                len(radii) > 1 or radius > 1,
                bool(self.invariant),
                np.asarray(pattern_bins, np.uint32).tobytes(),
            )
            for radius, pattern_bins in zip(radii, self._learned(), strict=True)
        ]

    def settings(self) -> dict[str, Any]:
        digest = hashlib.sha256(
            b"".join(pattern_bins.tobytes() for pattern_bins in self._learned())
        )
        settings = {**super().settings(), "words": digest.hexdigest()}
        del settings["random_state"]  # The bins say all that it did.
        return settings


@lru_cache(32)
def _pattern_histogram(
    prefix: str, radius: int, named: bool, invariant: bool, pattern_bins: bytes
) -> PatternHistogram:
    """Return the family for these bins, cached: its table takes longer than a small volume."""
    bit_mask, values = np.frombuffer(pattern_bins, np.uint32).reshape(-1, 2).T
    whole_number("the number of pattern bins", len(bit_mask), most=MAX_PATTERN_BINS)
    endings = [f"leaf{n}" for n in range(len(bit_mask))] if prefix == "tree" else values.tolist()
    names = tuple(f"{prefix}_{f'r{radius}_' * named}{ending}" for ending in endings)
    return PatternHistogram(radius, invariant, PatternBins(bit_mask, values), names)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeRecipe(LearnedPatternsRecipe):
    max_leaves: int = 256
    min_share: float = 0.001
    min_gain: float = 0.0

    prefix = "tree"


@dataclass(kw_only=True, eq=False, repr=False)
class DominantRecipe(LearnedPatternsRecipe):
    n_patterns: int = 256

    prefix = "dominant"


RECIPES: dict[str, type[Recipe]] = {
    "fused": FusedRecipe,
    "glcm": GlcmRecipe,
    "iglcm": IglcmRecipe,
    "bm3delbp": ElbpRecipe,
    "lbp2d": LbpRecipe,
    "ibsi": IbsiRecipe,
    "pyradiomics": PyRadiomicsRecipe,
    "tree": TreeRecipe,
    "dominant": DominantRecipe,
}


def name_of(recipe: Recipe) -> str:
    names = {kind: name for name, kind in RECIPES.items()}
    return next(
        (names[kind] for kind in type(recipe).__mro__ if kind in names), type(recipe).__name__
    )
