"""Fast 3-D texture analysis on CUDA and on the CPU.

Names are imported when first used, so that nothing pays for scikit-learn, pandas or CuPy
unless it needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from gpuvoltex import datasets as datasets
    from gpuvoltex import filters as filters
    from gpuvoltex.cohort.extraction import extract as extract
    from gpuvoltex.cohort.robustness import robustness as robustness
    from gpuvoltex.core.constants import HARALICK as HARALICK
    from gpuvoltex.core.directions import DIRECTIONS as DIRECTIONS
    from gpuvoltex.core.errors import BackendError as BackendError
    from gpuvoltex.core.errors import TextureWarning as TextureWarning
    from gpuvoltex.core.threads import get_num_threads as get_num_threads
    from gpuvoltex.core.threads import set_num_threads as set_num_threads
    from gpuvoltex.core.volume import Volume as Volume
    from gpuvoltex.descriptors.custom import FeatureFamily as FeatureFamily
    from gpuvoltex.descriptors.custom import Region as Region
    from gpuvoltex.descriptors.learned import DominantLBP3D as DominantLBP3D
    from gpuvoltex.descriptors.learned import TreeLBP3D as TreeLBP3D
    from gpuvoltex.descriptors.transformers import BM3DELBP3D as BM3DELBP3D
    from gpuvoltex.descriptors.transformers import GLCM3D as GLCM3D
    from gpuvoltex.descriptors.transformers import IGLCM3D as IGLCM3D
    from gpuvoltex.descriptors.transformers import LBP2D as LBP2D
    from gpuvoltex.descriptors.transformers import FusedTexture as FusedTexture
    from gpuvoltex.descriptors.transformers import IBSITexture as IBSITexture
    from gpuvoltex.descriptors.transformers import PyRadiomics as PyRadiomics
    from gpuvoltex.features.filtering import apply_filter as apply_filter
    from gpuvoltex.features.functions import bm3d as bm3d
    from gpuvoltex.features.functions import cooccurrence as cooccurrence
    from gpuvoltex.features.functions import gradient as gradient
    from gpuvoltex.features.functions import haralick as haralick
    from gpuvoltex.features.functions import pattern_codes as pattern_codes
    from gpuvoltex.features.functions import quantize as quantize
    from gpuvoltex.io.preview import preview as preview
    from gpuvoltex.io.reading import read as read
    from gpuvoltex.io.writing import write as write
    from gpuvoltex.learn.classifiers import classifier as classifier
    from gpuvoltex.learn.evaluation import evaluate as evaluate
    from gpuvoltex.learn.habitats import Habitats as Habitats
    from gpuvoltex.learn.model_files import load as load
    from gpuvoltex.learn.model_files import save as save
    from gpuvoltex.learn.novelty import OpenSetClassifier as OpenSetClassifier
    from gpuvoltex.learn.regressors import regressor as regressor
    from gpuvoltex.learn.segmentation import Segmenter as Segmenter
    from gpuvoltex.maps.api import texture_maps as texture_maps
    from gpuvoltex.settings.files import load_settings as load_settings
    from gpuvoltex.settings.files import save_settings as save_settings

_EXPORTS = {
    "cohort.extraction": "extract",
    "cohort.robustness": "robustness",
    "learn.habitats": "Habitats",
    "learn.regressors": "regressor",
    "core.constants": "HARALICK",
    "core.directions": "DIRECTIONS",
    "core.errors": "BackendError TextureWarning",
    "core.threads": "get_num_threads set_num_threads",
    "core.volume": "Volume",
    "descriptors.transformers": "BM3DELBP3D FusedTexture GLCM3D IBSITexture IGLCM3D LBP2D"
    " PyRadiomics",
    "descriptors.custom": "FeatureFamily Region",
    "descriptors.learned": "DominantLBP3D TreeLBP3D",
    "io.preview": "preview",
    "io.reading": "read",
    "io.writing": "write",
    "learn.classifiers": "classifier",
    "learn.evaluation": "evaluate",
    "learn.model_files": "load save",
    "learn.novelty": "OpenSetClassifier",
    "learn.segmentation": "Segmenter",
    "features.filtering": "apply_filter",
    "maps.api": "texture_maps",
    "features.functions": "bm3d cooccurrence gradient haralick pattern_codes quantize",
    "settings.files": "load_settings save_settings",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted([*_HOMES, "datasets", "filters"])


def __getattr__(name: str) -> Any:
    if name in ("datasets", "filters"):
        return import_module(f"gpuvoltex.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuvoltex' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gpuvoltex.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
