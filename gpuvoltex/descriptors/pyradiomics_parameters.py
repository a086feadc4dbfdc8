"""Checking the content of a pyradiomics parameter file, and filling in its defaults."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gpuvoltex.core.checks import choice, real_number, refuse_unknown, whole_number
from gpuvoltex.core.constants import MAX_LEVELS, MAX_WINDOW_RADIUS
from gpuvoltex.features.pyradiomics.family import NORMS
from gpuvoltex.features.pyradiomics.names import CLASSES, default_features
from gpuvoltex.filters.separable import wavelet_kernels
from gpuvoltex.regions.grids import CUBIC, LINEAR, NEAREST_VOXEL

SECTIONS = "imageType", "featureClass", "setting", "voxelSetting"
IMAGE_TYPES = "Original LoG Wavelet Square SquareRoot Logarithm Exponential Gradient".split()
_INTERPOLATORS = {"sitkNearestNeighbor": NEAREST_VOXEL, "sitkLinear": LINEAR, "sitkBSpline": CUBIC}
_MOST_DISTANCE = 8
Check = Callable[[str, Any], Any]


def _whole(least: float, most: int | None = None) -> Check:
    return lambda name, value: whole_number(name, value, int(least), most)


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be true or false, not {value!r}")
    return value


def _any_number(name: str, value: Any) -> float:
    if not isinstance(value, int | float) or math.isnan(value):
        raise TypeError(f"{name} must hold numbers, not {value!r}")
    return float(value)


def _list_of(check: Check, least: int = 1, most: int = 100) -> Check:
    def checked(name: str, value: Any) -> list[Any]:
        if not (isinstance(value, list | tuple) and least <= len(value) <= most):
            raise TypeError(f"{name} must be a list of {least} to {most} numbers, not {value!r}")
        return [check(name, item) for item in value]

    return checked


def _only(honoured: Any, advice: str) -> Check:
    def checked(name: str, value: Any) -> Any:
        if value != honoured:
            raise ValueError(f"{name}: {value} is not offered; {advice}")
        return value

    return checked


def _interpolator(name: str, value: Any) -> int:
    """SimpleITK numbers them from 1."""
    names = list(_INTERPOLATORS)
    return _INTERPOLATORS[choice(name, names[value - 1] if value in (1, 2, 3) else value, names)]


def _wavelet(_name: str, value: Any) -> str:
    wavelet_kernels(str(value))
    return str(value)


_OF_AN_IMAGE: dict[str, tuple[Any, Check]] = {
    "binWidth": (25, real_number),
    "binCount": (None, _whole(1, MAX_LEVELS)),
    "distances": ([1], _list_of(_whole(1, _MOST_DISTANCE))),
    "weightingNorm": (None, lambda name, value: choice(name, value, NORMS)),
    "voxelArrayShift": (0, _any_number),
    "symmetricalGLCM": (True, _only(True, "the matrices are always symmetric")),
    "gldm_a": (0, _whole(0, MAX_LEVELS)),
    "sigma": (None, _list_of(real_number)),
    "start_level": (0, _whole(0, 8)),
    "level": (1, _whole(1, 8)),
    "wavelet": ("coif1", _wavelet),
    "gradientUseSpacing": (True, _switch),
}
"""Each setting's default and its check. These may also be given for one image type."""
_OF_ALL: dict[str, tuple[Any, Check]] = {
    "label": (1, _whole(1)),
    "label_channel": (0, _only(0, "pick a segment by its name, with mask_label")),
    "normalize": (False, _switch),
    "normalizeScale": (1, real_number),
    "removeOutliers": (None, real_number),
    "resampledPixelSpacing": (None, _list_of(lambda n, v: real_number(n, v, zero=True), 2, 3)),
    "interpolator": (CUBIC, _interpolator),
    "padDistance": (5, _whole(0, 1024)),
    "preCrop": (False, _switch),
    "resegmentRange": (None, _list_of(_any_number, 1, 2)),
    "resegmentMode": (
        "absolute",
        lambda name, value: choice(name, value, ("absolute", "relative", "sigma")),
    ),
    "resegmentShape": (False, _switch),
    "minimumROIDimensions": (2, _whole(1, 3)),
    "minimumROISize": (None, _whole(1)),
    "geometryTolerance": (None, real_number),
    "correctMask": (False, _switch),
    "additionalInfo": (True, _switch),
    "force2D": (False, _switch),
    "force2Ddimension": (0, _whole(0, 2)),
}
_OF_MAPS: dict[str, tuple[Any, Check]] = {
    "kernelRadius": (1, _whole(1, MAX_WINDOW_RADIUS)),
    "maskedKernel": (True, _only(True, "a window holds only the region's voxels")),
    "initValue": (0, lambda _name, value: float(value)),
    "voxelBatch": (None, _whole(1)),
}


class Parameters(NamedTuple):
    settings: dict[str, Any]
    images: dict[str, dict[str, Any]]
    """For each image type, all its settings."""
    features: dict[str, list[str]]
    voxels: dict[str, Any] | None
    """The settings of maps, if the file is for those."""

    @classmethod
    def checked(cls, content: Any) -> "Parameters":
        content = _mapping("the parameters", content)
        refuse_unknown(content, SECTIONS, "section of a parameter file")
        known = _OF_ALL | _OF_AN_IMAGE
        settings = {name: default for name, (default, _) in known.items()} | _settings(
            content.get("setting"), known, "setting"
        )
        types = _mapping("imageType", content.get("imageType")) or {"Original": None}
        refuse_unknown(types, IMAGE_TYPES, "image type that is offered")
        images = {
            name: settings | _settings(own, _OF_AN_IMAGE, f"setting of {name} alone")
            for name, own in types.items()
        }
        if "LoG" in images and not images["LoG"]["sigma"]:
            raise ValueError("LoG needs sigma, such as [1.0, 3.0]")
        classes = _mapping("featureClass", content.get("featureClass")) or dict.fromkeys(
            name for name in CLASSES if name != "shape2D"
        )
        refuse_unknown(classes, CLASSES, "feature class")
        if "shape2D" in classes and not settings["force2D"]:
            raise ValueError("shape2D needs force2D: true")
        features = {name: _features(name, own) for name, own in classes.items()}
        if "voxelSetting" not in content:
            return cls(settings, images, features, None)
        return cls(
            settings, images, features, _settings(content["voxelSetting"], _OF_MAPS, "voxelSetting")
        )


def _mapping(name: str, value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None):
        raise TypeError(f"{name} must be a mapping, with lines such as 'name: value'")
    return value or {}


def _settings(given: Any, known: Mapping[str, tuple[Any, Check]], what: str) -> dict[str, Any]:
    """One with no value keeps its default, but with no interpolator nothing is resampled."""
    given = _mapping(what, given)
    refuse_unknown(given, known, f"{what} that is offered")
    return {
        name: value if value is None else known[name][1](name, value)
        for name, value in given.items()
        if value is not None or name == "interpolator"
    }


def _features(of_class: str, given: Any) -> list[str]:
    if given and not (
        isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)
    ):
        raise TypeError(f"{of_class} must list the names of features")
    refuse_unknown(given or (), CLASSES[of_class], f"feature of {of_class}")
    return list(dict.fromkeys(given)) if given else default_features(of_class)
