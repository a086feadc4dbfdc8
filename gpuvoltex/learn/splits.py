"""Splitting so that no group is on both sides, and handing groups on to what splits again."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]

_USUAL_FOLDS = 5


def folds(labels: Indices, groups: NDArray[Any] | None, most: int, seed: Any) -> list[Split]:
    """Up to `most` folds, stratified as far as the samples allow; none if there is one group."""
    owners = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if owners.max() < 1:
        return []
    smallest = min(len(np.unique(owners[labels == label])) for label in np.unique(labels))
    if smallest < 2:
        return list(GroupKFold(min(most, owners.max() + 1)).split(labels, labels, owners))
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    found = kind(min(most, smallest), shuffle=True, random_state=seed).split(labels, labels, groups)
    return [(train, test) for train, test in found if len(train) and len(test)]


class _GroupFolds(GroupKFold):
    """`folds`, as a splitter that asks scikit-learn for the groups."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        labels = np.unique(y, return_inverse=True)[1].ravel()
        return iter(folds(labels, np.asarray(groups), self.n_splits, 0))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if groups is None else len(list(self.split(X, y, groups)))


def fit_in_groups(
    model: Any, X: Any, y: Any, groups: NDArray[Any] | None, method: str = "fit"
) -> Any:
    """Call this method, with the groups routed to every part of the model that splits the samples.

    A part that would split them with no regard to groups is given as many folds of groups.
    """
    if groups is None:
        return getattr(model, method)(X, y)
    with config_context(enable_metadata_routing=True):
        for part in (model, *model.get_params().values()):
            if hasattr(part, "fit") and hasattr(part, "get_params") and not isinstance(part, type):
                _ask_for_groups(part)
        routed = get_routing_for_object(model).consumes("fit", ["groups"])
        return getattr(model, method)(X, y, **({"groups": groups} if routed else {}))


def _ask_for_groups(estimator: Any) -> None:
    if "cv" in (settings := estimator.get_params(deep=False)):
        cv = settings["cv"] or _USUAL_FOLDS
        count = cv if isinstance(cv, Integral) else getattr(cv, "n_splits", _USUAL_FOLDS)
        is_splitter = hasattr(cv, "split") and not isinstance(cv, str)
        if isinstance(cv, Integral) or (
            is_splitter and not get_routing_for_object(cv).consumes("split", ["groups"])
        ):
            estimator.set_params(cv=_GroupFolds(max(count, 2)))
    elif has_fit_parameter(estimator, "groups") and hasattr(estimator, "set_fit_request"):
        estimator.set_fit_request(groups=True)


def taken(X: Any, rows: Indices) -> Any:
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]
