"""The plan that a pyradiomics parameter file describes."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpuvoltex.descriptors.pyradiomics_parameters import Parameters
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.engine.plan import Plan
from gpuvoltex.engine.stages import Stage
from gpuvoltex.features.family import Family
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.pyradiomics.family import ImageFeatures
from gpuvoltex.features.pyradiomics.shape import Shape
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.pyradiomics import (
    GradientMagnitude,
    RecursiveLoG,
    Rescaled,
    StationaryWavelet,
)
from gpuvoltex.regions.normalisation import Normalisation
from gpuvoltex.regions.preprocessing import Preprocessing
from gpuvoltex.regions.pyradiomics import Conventions
from gpuvoltex.regions.resegmentation import Resegmentation

_SHAPES = "shape", "shape2D"
_ROUNDING = 1e-11
"""In bins. A value that is on an edge but for float64's rounding goes above it."""


@dataclass(kw_only=True, eq=False, repr=False)
class PyRadiomicsRecipe(Recipe):
    parameters: Mapping[str, Any] | None = None

    def _checked(self) -> Parameters:
        for name in "value_range", "percentiles", "filters":
            if getattr(self, name) is not None:
                raise ValueError(
                    f"{name} does not apply, since pyradiomics' parameters decide that"
                )
        return Parameters.checked(self.parameters)

    def sizes(self) -> tuple[float, ...] | None:
        """Along z, y and x. Two are for a 2-D image."""
        settings = self._checked().settings
        sizes = settings["interpolator"] is not None and settings["resampledPixelSpacing"]
        return tuple([*sizes, 0][2::-1]) if sizes else None

    @property
    def names_its_classes(self) -> bool:
        return bool((self.parameters or {}).get("featureClass"))

    def plan(self, families: list[Family] | None = None) -> Plan:
        self.check_for_tables()
        return super().plan(families)

    def check_for_tables(self) -> None:
        if self._checked().voxels is not None:
            raise ValueError(
                "voxelSetting asks for maps, and this makes a table; use gpuvoltex maps --settings"
            )

    def clips_strays(self) -> bool:
        return False

    def finds_voxel_size(self) -> bool:
        return super().finds_voxel_size() and not self.sizes()

    def first_axis(self) -> int | None:
        settings = self._checked().settings
        return settings["force2Ddimension"] if settings["force2D"] else 0

    def preprocessing(self) -> Preprocessing:
        steps, settings, sizes = super().preprocessing(), self._checked().settings, self.sizes()
        for ours, theirs, both in (
            ("resample", "resampledPixelSpacing", steps.resampling and sizes),
            ("normalize", "normalize", steps.normalisation and settings["normalize"]),
            (
                "resegment or outliers",
                "resegmentRange",
                steps.resegmentation and settings["resegmentRange"],
            ),
        ):
            if both:
                raise ValueError(f"the parameters have {theirs}, so {ours} cannot be set too")
        if settings["normalize"]:
            limit = settings["removeOutliers"] or math.inf
            steps = replace(
                steps, normalisation=Normalisation(False, settings["normalizeScale"], 1, limit)
            )
        if ends := settings["resegmentRange"]:
            kind = {"absolute": "bounds", "relative": "shares", "sigma": "deviations"}[
                settings["resegmentMode"]
            ]
            steps = replace(
                steps,
                resegmentation=replace(
                    Resegmentation(), **{kind: tuple(sorted([*ends, math.inf][:2]))}
                ),
            )  # type: ignore[arg-type]
        conventions = Conventions(
            settings["label"],
            sizes,
            settings["interpolator"] or 0,
            settings["padDistance"] if sizes or settings["preCrop"] else None,
            settings["minimumROIDimensions"],
            settings["minimumROISize"] or 0,
            settings["resegmentShape"],
        )
        return replace(steps, conventions=conventions, resamples_masks=settings["correctMask"])

    def parts(self) -> list[Family]:
        return [family for stage in self.stages() for family in stage.families]

    def stages(self, families: list[Family] | None = None) -> list[Stage]:
        """Shape comes first, whatever the file's order."""
        _, images, features, _ = self._checked()
        shapes = [
            Shape(name, tuple(features[name]), self.first_axis() or 0)
            for name in _SHAPES
            if name in features
        ]
        stages = [Stage(shapes, None, ["original"])] if shapes else []
        named = tuple(
            (own, name) for own in features if own not in _SHAPES for name in features[own]
        )
        for kind, settings in images.items() if named else ():
            family = _family_of(named, settings)
            stages += [
                Stage([family], own, own.names if own else ["original"])
                for own in _filters_of(kind, settings)
            ]
        return stages

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        return settings | {"resample": None} if self.sizes() else settings

    def plain(self, name: str, value: Any) -> Any:
        return json.loads(json.dumps(value)) if name == "parameters" else super().plain(name, value)


def _family_of(features: tuple[tuple[str, str], ...], settings: Mapping[str, Any]) -> Family:
    count = settings["binCount"]
    bins = Binning(count or 1, None if count else settings["binWidth"], None, True, _ROUNDING)
    options = settings["weightingNorm"], settings["voxelArrayShift"], settings["gldm_a"]
    return ImageFeatures(
        features, bins, settings["force2D"], tuple(sorted(set(settings["distances"]))), *options
    )


def _filters_of(kind: str, settings: Mapping[str, Any]) -> Iterator[Filter | None]:
    if kind == "Original":
        yield None
    elif kind == "LoG":
        yield from map(RecursiveLoG, dict.fromkeys(settings["sigma"]))
    elif kind == "Wavelet":
        levels = settings["start_level"], settings["level"]
        yield StationaryWavelet(
            settings["wavelet"], *levels, dimensions=2 if settings["force2D"] else 3
        )
    elif kind == "Gradient":
        yield GradientMagnitude(settings["gradientUseSpacing"])
    else:
        yield Rescaled(kind.lower())
