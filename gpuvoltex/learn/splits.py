"""Splitting so that no group is on both sides, and handing groups on to what splits again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]


def folds(labels: Indices, groups: NDArray[Any] | None, most: int, seed: Any) -> list[Split]:
    """Up to `most` folds, stratified as far as the samples allow; none if there is one group."""
    owners = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if owners.max() < 1:
        return []
    smallest = min(len(set(owners[labels == label])) for label in set(labels))
    if smallest < 2:
        return list(GroupKFold(min(most, owners.max() + 1)).split(labels, labels, owners))
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    found = kind(min(most, smallest), shuffle=True, random_state=seed).split(labels, labels, groups)
    return [(train, test) for train, test in found if len(train) and len(test)]


def fit_in_groups(model: Any, X: Any, y: Any, groups: NDArray[Any] | None) -> Any:
    last, prefix = model, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    splits_again = has_fit_parameter(last, "groups") or hasattr(last, "refit")
    return model.fit(
        X, y, **({f"{prefix}groups": groups} if groups is not None and splits_again else {})
    )


def taken(X: Any, rows: Indices) -> Any:
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]
