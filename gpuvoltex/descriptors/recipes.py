"""Each descriptor's settings, and the families of features that they make.

These stand apart from scikit-learn, which takes longer to import than a scan takes to describe,
so that the command line can do without it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np

from gpuvoltex.backends.selection import BackendChoice
from gpuvoltex.core.checks import (
    choices,
    one_or_more,
    real_number,
    whole_number,
    whole_numbers,
)
from gpuvoltex.core.constants import DEFAULT_DISTANCES, DEFAULT_LEVELS, PLANES
from gpuvoltex.core.directions import directions_in
from gpuvoltex.core.pattern_bins import MAX_PATTERN_BINS, PatternBins
from gpuvoltex.engine.plan import Plan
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
from gpuvoltex.features.ibsi.family import FAMILIES, IbsiFeatures
from gpuvoltex.features.lbp import ExtendedPatterns, SlicePatterns
from gpuvoltex.features.lbp3d import PatternHistogram
from gpuvoltex.features.levels import Binning
from gpuvoltex.regions.grids import CUBIC, Resampling
from gpuvoltex.regions.preprocessing import Preprocessing
from gpuvoltex.regions.resegmentation import Resegmentation

_WHERE_ONLY = "backend", "output", "max_memory"


def _whole_if_it_is(value: Any) -> Any:
    return (
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        else value
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Recipe:
    value_range: tuple[float, float] | None = None
    percentiles: tuple[float, float] | None = None
    resample: float | Sequence[float | None] | str | None = "auto"
    interpolation: str = "linear"
    round_values: bool = False
    resegment: tuple[float | None, float | None] | None = None
    outliers: float | None = None
    convert: bool = True
    backend: str = "auto"
    output: str = "numpy"
    max_memory: int | str | None = None

    learns = False

    def parts(self) -> list[Family]:
        """In the order of their columns. Checks the settings."""
        raise NotImplementedError

    def columns(self, depth: int) -> list[str]:
        return [name for family in self.parts() for name in family.columns(depth)]

    def check(self) -> None:
        """Refuse a wrong setting, without choosing a backend."""
        self.preprocessing()
        GreyScale.checked(self.value_range, self.percentiles)
        self.parts()

    def clips_strays(self) -> bool:
        """Whether its default grey scale leaves out strays."""
        return True

    def works_in_slices(self) -> bool:
        """Whether it never looks from one slice to the next, and so follows the acquired ones."""
        return False

    def remembered_voxel_size(self) -> tuple[float | None, ...] | None:
        """The size that fitting found, if scans are to be brought to it."""
        automatic = isinstance(self.resample, str)
        return getattr(self, "voxel_size_", None) if automatic else None

    def preprocessing(self) -> Preprocessing:
        sizes, asked = (
            self.remembered_voxel_size(),
            Resampling.checked(self.resample, self.interpolation),
        )
        return Preprocessing(
            Resampling(tuple(sizes), CUBIC, to_a_model=True) if sizes else asked,
            bool(self.round_values),
            Resegmentation.checked(self.resegment, self.outliers),
            getattr(self, "masked_", False),
            bool(self.convert),
        )

    def plan(self, families: list[Family] | None = None) -> Plan:
        """Check the settings and choose the backend. `families` stand in for its own."""
        plan = Plan(
            self.preprocessing(),
            GreyScale.checked(self.value_range, self.percentiles, self.clips_strays()),
            self.parts() if families is None else families,
            BackendChoice(self.backend, self.max_memory),
            self.works_in_slices(),
        )
        plan.backends.on(None)  # One that cannot run is refused before any work.
        return plan

    def settings(self) -> dict[str, Any]:
        """All that decides the values, as JSON holds it."""
        names = sorted(setting.name for setting in fields(self) if setting.name not in _WHERE_ONLY)
        return {name: self.plain(name, getattr(self, name)) for name in names}

    def plain(self, name: str, value: Any) -> Any:
        """A setting in one spelling: several items as a list, and an open end as None."""
        if isinstance(getattr(type(self), name, None), tuple):
            value = one_or_more(name, value)
        if name == "resegment" and value is not None:
            value = [None if end in (np.inf, -np.inf) else end for end in value]
        plain = np.asarray(value).tolist()
        return (
            list(map(_whole_if_it_is, plain)) if isinstance(plain, list) else _whole_if_it_is(plain)
        )

    def shared(self) -> dict[str, Any]:
        """The keywords that every recipe has."""
        return {setting.name: getattr(self, setting.name) for setting in fields(Recipe)}

    def fixed_depth(self) -> int | None:
        """The number of slices that the columns are for, if it matters and is already known."""
        return None


@dataclass(kw_only=True, eq=False, repr=False)
class _OnPlanes(Recipe):
    planes: Sequence[str] = PLANES

    def _axes(self) -> tuple[int, ...]:
        return tuple(map(PLANES.index, choices("planes", self.planes, PLANES)))

    def works_in_slices(self) -> bool:
        return self._axes() == (0,)


@dataclass(kw_only=True, eq=False, repr=False)
class _InLevels(Recipe):
    levels: int = DEFAULT_LEVELS
    bin_width: float | None = None

    def _binning(self) -> Binning:
        value_range = GreyScale.checked(self.value_range, None).value_range
        start, _ = value_range or Resegmentation.checked(self.resegment, self.outliers).bounds
        return Binning.checked(self.levels, self.bin_width, start if np.isfinite(start) else None)


@dataclass(kw_only=True, eq=False, repr=False)
class IbsiRecipe(_InLevels):
    families: Sequence[str] = tuple(FAMILIES)
    aggregations: Sequence[str] = ("avg", "comb")

    def parts(self) -> list[Family]:
        families = choices("families", self.families, FAMILIES)
        aggregations = choices("aggregations", self.aggregations, AGGREGATIONS)
        return [IbsiFeatures(families, aggregations, self._binning())]

    def clips_strays(self) -> bool:
        return False  # The standard defines its values.


@dataclass(kw_only=True, eq=False, repr=False)
class GlcmRecipe(_InLevels, _OnPlanes):
    distances: Sequence[int] = DEFAULT_DISTANCES

    def parts(self) -> list[Family]:
        return [self._intensity(STATISTICS[:1])]

    def clips_strays(self) -> bool:
        return self.bin_width is None

    def _intensity(self, statistics: tuple[str, ...]) -> IntensityMatrices:
        pairing = Pairing(whole_numbers("distances", self.distances), directions_in(self._axes()))
        return IntensityMatrices(self._binning(), pairing, statistics)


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
    "tree": TreeRecipe,
    "dominant": DominantRecipe,
}


def name_of(recipe: Recipe) -> str:
    names = {kind: name for name, kind in RECIPES.items()}
    return next(
        (names[kind] for kind in type(recipe).__mro__ if kind in names), type(recipe).__name__
    )
