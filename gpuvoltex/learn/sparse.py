"""Linear models with a lasso penalty, whose strength is chosen on folds of the training set."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, LogisticRegression

from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.splits import Indices, folds

Numbers = dict[str, Floats]
_FOLDS = 5
_STRENGTHS = np.geomspace(1, 300, 9)
"""Each C is this over the root of the number of samples. At 1, noise leaves few weights."""
_INTERCEPT_SCALE = 20
"""liblinear penalises the intercept too, but so much less."""


def fit_logistic(
    points: Floats, labels: Indices, groups: Any, seed: Any
) -> tuple[Numbers, dict[str, float]]:
    """By held-out log loss. With more than two classes, each is set against the rest."""
    losses = np.zeros(len(_STRENGTHS))
    splits = [
        (a, b) for a, b in folds(labels, groups, _FOLDS, seed) if len(set(labels[a])) > labels.max()
    ]
    for place, strength in enumerate(_STRENGTHS):
        for train, test in splits:
            found = probabilities(_logistic(points[train], labels[train], strength), points[test])
            losses[place] -= np.log(found[np.arange(len(test)), labels[test]].clip(1e-12)).sum()
        if splits and place > 1 and losses[place] > losses[place - 1] > losses[: place - 1].min():
            losses[place + 1 :] = np.inf  # Weaker penalties would only take longer to do worse.
            break
    best = _STRENGTHS[losses.argmin() if splits else len(_STRENGTHS) // 2]
    return _logistic(points, labels, best), {"C": float(best / len(points) ** 0.5)}


def _logistic(points: Floats, labels: Indices, strength: float) -> Numbers:
    model = LogisticRegression(
        C=strength / len(points) ** 0.5,
        l1_ratio=1,
        solver="liblinear",
        intercept_scaling=_INTERCEPT_SCALE,
        tol=1e-3,
        max_iter=1000,
        random_state=0,
    )
    wanted = range(1, 2) if labels.max() == 1 else range(labels.max() + 1)
    rows = np.array(
        [np.append(model.fit(points, labels == n).coef_, model.intercept_) for n in wanted]
    )
    return {"coef": rows[:, :-1], "intercept": rows[:, -1]}


def probabilities(numbers: Numbers, points: Floats) -> Floats:
    margins = points @ numbers["coef"].T + numbers["intercept"]
    return softmax(
        log_expit(np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins), 1
    )


def fit_lasso(
    points: Floats, values: Floats, groups: NDArray[Any] | None, seed: Any
) -> tuple[Numbers, dict[str, float]]:
    """By held-out squared error."""
    splits = folds(np.zeros(len(values), int), groups, _FOLDS, seed)
    if not splits:
        raise ValueError(
            "the lasso chooses its penalty on held-out groups, so it needs two or more"
        )
    # With more features than samples, a weaker penalty would only learn the samples by heart.
    weakest = 1e-2 if points.shape[1] >= len(points) else 1e-3
    with warnings.catch_warnings():
        # Features come in near copies, whose weights settle long after the predictions have.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = LassoCV(eps=weakest, alphas=30, tol=1e-3, cv=splits).fit(points, values)
    return {"coef": model.coef_[None], "intercept": np.array([model.intercept_])}, {
        "alpha": float(model.alpha_)
    }
