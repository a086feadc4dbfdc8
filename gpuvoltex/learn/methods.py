"""A paragraph of methods for a paper, made from an evaluation's settings."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from sklearn.pipeline import Pipeline

import gpuvoltex
from gpuvoltex.core.cautions import counted
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.recipes import RECIPES
from gpuvoltex.descriptors.settings import default_settings
from gpuvoltex.learn.classifiers import Classifier
from gpuvoltex.learn.regressors import Regressor
from gpuvoltex.regions.spacing import spelled

if TYPE_CHECKING:
    from gpuvoltex.learn.results import Evaluation

_SOURCES = {
    "haralick": "Haralick, Shanmugam and Dinstein. Textural features for image classification."
    " IEEE Transactions on Systems, Man, and Cybernetics 3, 1973.",
    "fused": "Barburiceanu, Terebes and Meza. 3D texture feature extraction and classification"
    " using GLCM and LBP-based descriptors. Applied Sciences 11, 2332, 2021.",
    "ibsi": "Zwanenburg et al. The Image Biomarker Standardization Initiative."
    " Radiology 295, 2020.",
    "filters": "Whybra et al. The Image Biomarker Standardization Initiative: standardized"
    " convolutional filters. Radiology 310, 2024.",
    "pyradiomics": "van Griethuysen et al. Computational radiomics system to decode the"
    " radiographic phenotype. Cancer Research 77, 2017.",
    "patterns": "Bhatia, Kale and Peng. Proceedings of SPIE 10949, 2019.",
    "robustness": "Zwanenburg et al. Assessing robustness of radiomic features by image"
    " perturbation. Scientific Reports 9, 614, 2019.",
    "lasso": "Tibshirani. Regression shrinkage and selection via the lasso. Journal of the Royal"
    " Statistical Society B 58, 1996.",
    "sklearn": "Pedregosa et al. Scikit-learn: machine learning in Python. Journal of Machine"
    " Learning Research 12, 2011.",
}
_DESCRIPTORS = {
    "fused": "Co-occurrence, gradient and binary pattern features [fused]",
    "glcm": "Haralick's features of the grey level co-occurrence matrix [haralick]",
    "iglcm": "Co-occurrence features of the grey levels and their gradient [fused]",
    "bm3delbp": "Local binary patterns of denoised slices [fused]",
    "lbp2d": "Local binary patterns of each slice [fused]",
    "ibsi": "Features of the Image Biomarker Standardisation Initiative [ibsi]",
    "pyradiomics": "Features with the definitions of pyradiomics [pyradiomics]",
    "tree": "3-D binary patterns, grouped by a decision tree [patterns],",
    "dominant": "Dominant 3-D binary patterns [patterns]",
}
_MODELS = {
    "svm": "a support vector machine with a radial kernel, whose C and gamma were chosen",
    "logistic": "a logistic regression with a lasso penalty [lasso], whose strength was chosen",
    "lasso": "a linear regression with a lasso penalty [lasso], whose strength was chosen",
    "knn": "the five nearest neighbours, found",
    "rf": "a random forest of 90 trees, grown",
}
_STEPS = {
    "normalize": "Values were turned into z-scores ({}).",
    "ring": "The region was the shell from {0[0]} to {0[1]} mm around the mask.",
    "round_values": "Values were rounded to whole numbers.",
    "resegment": "Only voxels with values from {0[0]} to {0[1]} were kept.",
    "outliers": "Only voxels within {} standard deviations of the mean were kept.",
    "value_range": "The grey scale ran from {0[0]} to {0[1]}.",
    "percentiles": "The grey scale ran between the region's percentiles {0[0]} and {0[1]}.",
}


def methods(found: "Evaluation") -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites by number."""
    sentences = [own for settings in found.settings for own in _of_features(settings)]
    text, cited = " ".join([*sentences, *found.selection, *_of_learning(found)]), []
    for _, key in sorted((text.find(f"[{key}]"), key) for key in _SOURCES if f"[{key}]" in text):
        cited.append(_SOURCES[key])
        text = text.replace(f"[{key}]", f"[{len(cited)}]")
    return text, cited


def _of_features(settings: Mapping[str, Any]) -> Iterator[str]:
    rest = dict(settings)
    name = rest.pop("descriptor")
    yield f"{_DESCRIPTORS.get(name, f'The features {name}')} were computed with gpuvoltex."
    remembered, asked, way = (
        rest.pop(key, None) for key in ("voxel_size", "resample", "interpolation")
    )
    if remembered:
        yield f"Other voxel sizes were brought to {spelled(remembered)} mm by cubic splines."
    elif asked not in (None, "auto"):
        sizes = asked if isinstance(asked, list) else [asked] * 3
        yield f"Scans were resampled to {spelled(sizes)} mm by {way} interpolation."
    for key, sentence in _STEPS.items():
        if value := rest.pop(key, None):
            ends = zip(value, ("any", "any"), strict=False) if isinstance(value, list) else None
            yield sentence.format(
                [far if end is None else end for end, far in ends] if ends else value
            )
    if filters := rest.pop("filters", None):
        yield f"They were taken from the images {', '.join(filters)} [filters]."
    levels, width = rest.pop("levels", None), rest.pop("bin_width", None)
    if width or levels:
        bins = f"bins of width {width}" if width else f"{levels} levels"
        yield f"Values were discretised into {bins}."
    defaults = default_settings(name) if name in RECIPES else {}
    if others := [f"{key}={value}" for key, value in rest.items() if value != defaults.get(key)]:
        yield f"Other settings were the defaults, but for {', '.join(others)}."


def _of_learning(found: "Evaluation") -> Iterator[str]:
    samples, units = counted(len(found.labels), "sample"), len(set(found.groups.tolist()))
    features = (
        "" if found.features is None else f" with {counted(found.features.shape[1], 'feature')}"
    )
    grouped = f", in {units:,} groups that no split divided" * (units < len(found.labels))
    yield f"There were {samples}{features}{grouped}."
    steps = (
        [own for _, own in found.model.steps]
        if isinstance(found.model, Pipeline)
        else [found.model]
    )
    last = steps[-1]
    before = [
        own
        for own in steps[:-1]
        if not isinstance(own, Descriptor) and not hasattr(own, "transformer_list")
    ]
    if before:
        shown = " ".join(", ".join(map(repr, before)).split())
        yield f"They went through {shown}, fitted within each training set."
    if isinstance(last, Classifier | Regressor):
        yield f"On z-scores, the model was {_MODELS[last.kind]} within each training set [sklearn]."
    else:
        yield f"The model was {' '.join(repr(last).split())} [sklearn]."
    intervals = "a bootstrap over the" if found.is_numeric else "Wilson's method, counting only the"
    yield (
        f"It was validated by {found.method}, in gpuvoltex {gpuvoltex.__version__}. Scores are of"
        f" all held-out predictions together, and their 95% intervals come from {intervals}"
        f" {units:,} independent {'groups' if grouped else 'samples'}."
    )
