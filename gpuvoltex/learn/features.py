"""Checking a matrix of features, and putting its columns on one scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, column_or_1d, gen_batches
from sklearn.utils.validation import validate_data

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import SampleError

Floats = NDArray[np.float64]

ROWS_AT_A_TIME = 4096


def checked_features(estimator: Any, X: Any, reset: bool) -> Floats:
    """scikit-learn's checks, after a table's columns are found by name; a NaN names its sample."""
    X = to_host(X)
    if len(getattr(X, "shape", ())) > 2:
        raise ValueError(
            f"a classifier takes (samples, features), not {X.shape}; put a descriptor before it"
        )
    if hasattr(X, "columns") and not reset:
        X = _by_name(estimator, X)
    matrix = check_array(
        X, dtype=np.float64, order="C", ensure_all_finite=False, estimator=estimator
    )
    if reset:
        validate_data(estimator, X, skip_check_array=True)
    elif matrix.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"the features do not match the model: X has {matrix.shape[1]} features, but"
            f" {type(estimator).__name__} is expecting {estimator.n_features_in_} features as input"
        )
    require_finite(matrix, getattr(X, "columns", None))
    return matrix


def checked_target(estimator: Any, y: Any) -> Any:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    # As objects, or NumPy would turn a NaN among text into the class "nan".
    labels = np.asarray(to_host(y), object)
    return column_or_1d(labels, warn=True) if labels.ndim == 2 else labels


def _by_name(estimator: Any, table: Any) -> Any:
    wanted = list(getattr(estimator, "feature_names_in_", table.columns))
    if lacking := [name for name in wanted if name not in table.columns]:
        raise ValueError(f"the features do not match the model, which needs {listed(lacking, 3)}")
    return table[wanted]


def require_finite(matrix: Floats, columns: Any = None, names: Sequence[str] | None = None) -> None:
    for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist():
        missing = np.compress(
            ~np.isfinite(matrix[row]), range(matrix.shape[1]) if columns is None else columns
        )
        cause = f"its features {listed(missing.tolist(), 3)} are NaN or infinite"
        raise SampleError(names[row] if names else f"sample {row}", cause, row)


def scale_of(matrix: Floats) -> Floats:
    """Each column's mean and spread. One that is constant, up to rounding, keeps its unit."""
    scaler = StandardScaler()
    for rows in gen_batches(len(matrix), ROWS_AT_A_TIME):
        scaler.partial_fit(matrix[rows])
    return np.array(
        [
            scaler.mean_,
            np.where(scaler.scale_ > 1e-12 * abs(scaler.mean_) + 1e-14, scaler.scale_, 1),
        ]
    )


def z_scores(matrix: Floats, scale: Floats) -> Floats:
    centred = matrix - scale[0]
    centred /= scale[1]
    return centred
