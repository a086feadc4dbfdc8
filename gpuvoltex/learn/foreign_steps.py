"""scikit-learn's own estimators inside a model file, by way of skops, which runs no code in it."""

import io
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALSO_TRUSTED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    *(
        f"sklearn.feature_selection._univariate_selection.{n}"
        for n in ("f_classif", "f_regression", "chi2")
    ),
    *(f"sklearn.feature_selection._mutual_info.mutual_info_{n}" for n in ("classif", "regression")),
    *(f"sklearn.model_selection._split.{n}KFold" for n in ("", "Stratified", "Group")),
    "gpuvoltex.learn.splits._GroupFolds",
]
"""Beside skops' own list. These hold plain numbers, and none that is followed as an index in C."""


def packed(step: Any) -> NDArray[np.uint8]:
    from skops.io import dumps, get_untrusted_types

    content = dumps(step)
    if others := sorted({*get_untrusted_types(data=content)} - {*_ALSO_TRUSTED}):
        raise TypeError(
            f"{type(step).__name__} cannot be saved, since it holds {others[0]}, which could not be"
            " loaded safely. Of a search, save its best_estimator_; for trees or neighbours, use"
            " gpuvoltex.classifier"
        )
    return np.frombuffer(content, np.uint8)


def unpacked(content: NDArray[np.uint8]) -> Any:
    """scikit-learn warns if another version of it saved the step."""
    from skops.io import loads

    with zipfile.ZipFile(io.BytesIO(content.tobytes())) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("a step was packed by another program")
    step = loads(content.tobytes(), trusted=_ALSO_TRUSTED)
    # A Pipeline's `memory` would have joblib read pickles from a folder that it names.
    if any(name.split("__")[-1] == "memory" and own for name, own in step.get_params().items()):
        raise ValueError("a step has a cache folder, which is never saved")
    return step
