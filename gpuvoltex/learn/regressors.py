"""A model of a numeric target."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.checks import choice
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.labels import checked_column, measured
from gpuvoltex.learn import sparse
from gpuvoltex.learn.features import Floats, checked_features, checked_target, scale_of, z_scores

KINDS = ("lasso",)


def regressor(kind: str = "lasso", *, random_state: Any = 0) -> "Regressor":
    """A model of a number, which z-scores its features and which `gpuvoltex.save` can write.

    Parameters
    ----------
    kind : {"lasso"}, default "lasso"
        A sparse linear model, whose penalty is chosen on five folds of the training data.
    random_state : int, RandomState or None, default 0
        Seeds those folds.

    Returns
    -------
    Regressor
        A scikit-learn regressor whose `fit` also takes `groups`.

    Examples
    --------
    >>> model = regressor().fit([[n] for n in range(10)], [2 * n for n in range(10)])
    >>> round(float(model.predict([[5]])[0]))
    10
    """
    return Regressor(choice("kind", kind, KINDS), random_state=random_state)


class Regressor(RegressorMixin, BaseEstimator):
    """What `regressor` returns. Only plain arrays are kept.

    Attributes
    ----------
    coef_ : array of shape (features,)
        Each feature's weight, for one standard deviation of it.
    best_params_ : dict
        The penalty that was chosen.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(self, kind: str = "lasso", *, random_state: Any = 0) -> None:
        self.kind, self.random_state = kind, random_state

    @shared_parameters
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the features' scale, and then their weights.

        Parameters
        ----------
        {X_features}
        y : sequence of n numbers
            Each sample's target.
        {groups}

        Returns
        -------
        self
        """
        choice("kind", self.kind, KINDS)
        matrix = checked_features(self, X, reset=True)
        values = measured(checked_target(self, y), len(matrix))
        groups = None if groups is None else checked_column(groups, len(matrix), "group")
        self.__dict__.pop("origin_", None)
        self.scale_ = scale_of(matrix)
        given = z_scores(matrix, self.scale_), values, groups, self.random_state
        numbers, self.best_params_ = sparse.fit_lasso(*given)
        self.coef_, self.intercept_ = numbers["coef"][0], float(numbers["intercept"][0])
        return self

    @shared_parameters
    def predict(self, X: Any) -> Floats:
        """Estimate each sample's target.

        Parameters
        ----------
        {X_features}

        Returns
        -------
        array of n numbers
        """
        check_is_fitted(self)
        points = z_scores(checked_features(self, X, reset=False), self.scale_)
        return points @ self.coef_ + self.intercept_
