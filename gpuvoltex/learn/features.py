"""Checking a matrix of features, and putting its columns on one scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.errors import SampleError
from gpuvoltex.texture.features import listed

Floats = NDArray[np.float64]


def matrix_of(X: Any, names: Sequence[str] | None = None) -> Floats:
    try:
        matrix = np.asarray(to_host(X), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"a classifier takes rows of numbers, such as a descriptor gives: {error}"
        ) from None
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(
            f"a classifier takes (samples, features), not {matrix.shape}; put a descriptor"
            " before it"
        )
    for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist():
        columns = np.compress(
            ~np.isfinite(matrix[row]), getattr(X, "columns", range(matrix.shape[1]))
        )
        cause = f"its features {listed(columns.tolist(), 3)} are NaN or infinite"
        raise SampleError(names[row] if names else f"sample {row}", cause)
    return matrix


def scale_of(matrix: Floats) -> Floats:
    """Each column's mean and spread. One that is constant, up to rounding, keeps its unit."""
    mean, spread = matrix.mean(axis=0), matrix.std(axis=0)
    return np.array([mean, np.where(spread > 1e-12 * abs(mean) + 1e-14, spread, 1)])


def z_scores(matrix: Floats, scale: Floats) -> Floats:
    return (matrix - scale[0]) / scale[1]


def note_columns(estimator: Any, X: Any, matrix: Floats) -> None:
    estimator.n_features_in_ = matrix.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if hasattr(X, "columns"):
        estimator.feature_names_in_ = np.array(list(map(str, X.columns)), object)


def matching(estimator: Any, X: Any) -> Floats:
    """The features, if they are those that the estimator was fitted on."""
    if hasattr(X, "columns") and hasattr(estimator, "feature_names_in_"):
        wanted, given = list(estimator.feature_names_in_), {str(name): name for name in X.columns}
        if lacking := [name for name in wanted if name not in given]:
            raise ValueError(
                f"the features do not match the model, which needs {listed(lacking, 3)}"
            )
        X = X[[given[name] for name in wanted]]
    matrix = matrix_of(X)
    if matrix.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"the features do not match the model, which has {estimator.n_features_in_} and not"
            f" {matrix.shape[1]}"
        )
    return matrix
