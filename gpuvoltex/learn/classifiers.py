"""The three classifiers of Barburiceanu, Terebes and Meza (2021), and a logistic one."""

from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.checks import choice
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.labels import checked_column, encoded
from gpuvoltex.learn import forest, sparse, svm
from gpuvoltex.learn.features import Floats, checked_features, checked_target, scale_of, z_scores

KINDS = {
    "svm": ("svm", "SVC"),
    "knn": ("neighbors", "KNeighborsClassifier"),
    "rf": ("ensemble", "RandomForestClassifier"),
    "logistic": ("linear_model", "LogisticRegression"),
}
ENGINES = ("sklearn", "cuml")
_NEIGHBOURS = 5


def classifier(
    kind: str = "svm", engine: str = "sklearn", *, random_state: Any = 0
) -> "Classifier":
    """A classifier that z-scores its features, and that `gpuvoltex.save` can write.

    Parameters
    ----------
    kind : {"svm", "knn", "rf", "logistic"}, default "svm"
        An RBF support vector machine, whose C and gamma are searched and whose probabilities are
        calibrated within the training data; the 5 nearest neighbours; a forest of 90 trees; or a
        sparse logistic regression, whose lasso penalty is chosen within the training data.
    engine : {"sklearn", "cuml"}, default "sklearn"
        The library that fits it. cuML does so on the GPU, for all but "logistic".
    random_state : int, RandomState or None, default 0
        Seeds the SVM's folds and the forest.

    Returns
    -------
    Classifier
        A scikit-learn classifier whose `fit` also takes `groups`.

    Examples
    --------
    >>> model = classifier("svm").fit([[0], [1], [8], [9]], ["fine", "fine", "coarse", "coarse"])
    >>> model.predict([[2], [7]]).tolist()
    ['fine', 'coarse']
    """
    return Classifier(
        choice("kind", kind, KINDS), choice("engine", engine, ENGINES), random_state=random_state
    )


class Classifier(ClassifierMixin, BaseEstimator):
    """What `classifier` returns. The engine fits it, and only plain arrays are kept.

    Attributes
    ----------
    classes_ : array
    best_params_ : dict
        The C and gamma that an SVM's search chose, or the C of a logistic regression.
    coef_ : array of shape (1, features), or (classes, features) with more than two
        A logistic regression's weights, for one standard deviation of each feature.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self, kind: str = "svm", engine: str = "sklearn", *, random_state: Any = 0
    ) -> None:
        self.kind, self.engine, self.random_state = kind, engine, random_state

    def _library(self) -> Any:
        module, name = KINDS[choice("kind", self.kind, KINDS)]
        if (self.kind, self.engine) == ("logistic", "cuml"):
            raise ValueError(
                'a logistic regression is fitted on the CPU, so leave out engine="cuml"'
            )
        try:
            return getattr(
                import_module(f"{choice('engine', self.engine, ENGINES)}.{module}"), name
            )
        except ModuleNotFoundError as error:
            raise ImportError(
                'engine="cuml" needs cuML: pip install ".[cuml12]" or ".[cuml13]" in the folder of'
                " gpuvoltex"
            ) from error

    @shared_parameters
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the features' scale, and then the classes.

        Parameters
        ----------
        {X_features y_classes groups}

        Returns
        -------
        self
        """
        library, matrix = self._library(), checked_features(self, X, reset=True)
        self.classes_, labels = encoded(checked_target(self, y), len(matrix))
        labels = labels.astype(np.int32)
        groups = None if groups is None else checked_column(groups, len(matrix), "group")
        self.__dict__.pop("origin_", None)
        self.scale_ = scale_of(matrix)
        if self.kind == "svm":
            given = matrix, self.scale_, labels, groups, self.random_state
            self.numbers_, self.best_params_ = svm.fit(library, *given)
        elif self.kind == "logistic":
            points = z_scores(matrix, self.scale_)
            self.numbers_, self.best_params_ = sparse.fit_logistic(
                points, labels, groups, self.random_state
            )
        elif self.kind == "rf":
            grown = library(n_estimators=forest.TREES, random_state=self.random_state)
            grown.fit(z_scores(matrix, self.scale_).astype(np.float32), labels)
            self.numbers_ = forest.flattened(grown.as_sklearn() if self.engine == "cuml" else grown)
        else:
            self.numbers_ = {"points": z_scores(matrix, self.scale_), "labels": labels}
        return self

    @property
    def coef_(self) -> Floats:
        if self.kind != "logistic":
            raise AttributeError("only a logistic regression has coef_")
        return self.numbers_["coef"]

    def _points(self, X: Any) -> Floats:
        check_is_fitted(self)
        return z_scores(checked_features(self, X, reset=False), self.scale_)

    def _is_calibrated(self) -> bool:
        """An SVM that was saved in format 1 is not."""
        return self.kind != "svm" or "slope" in getattr(self, "numbers_", ["slope"])

    @shared_parameters
    def predict(self, X: Any) -> NDArray[Any]:
        """Give each sample its likeliest class.

        Parameters
        ----------
        {X_features}

        Returns
        -------
        array of n labels
        """
        best = class_scores(self, X).argmax(axis=1)
        return self.classes_[best]

    @available_if(_is_calibrated)
    @shared_parameters
    def predict_proba(self, X: Any) -> Floats:
        """Give the probability of each class, in the order of `classes_`.

        Parameters
        ----------
        {X_features}

        Returns
        -------
        array of shape (n, classes)
        """
        points, numbers = self._points(X), self.numbers_
        if self.kind != "knn":
            scores = {
                "svm": svm.probabilities,
                "rf": forest.scores,
                "logistic": sparse.probabilities,
            }
            return scores[self.kind](numbers, points)
        voters = self._library()(n_neighbors=min(_NEIGHBOURS, len(numbers["labels"])))
        voters.fit(numbers["points"], numbers["labels"])
        return np.asarray(voters.predict_proba(points), float)

    @available_if(lambda self: self.kind == "svm")
    @shared_parameters
    def decision_function(self, X: Any) -> Floats:
        """Give each class's margin against its strongest rival or, with two, that of the second.

        Parameters
        ----------
        {X_features}

        Returns
        -------
        array of shape (n, classes), or (n,) with two classes
        """
        points = self._points(X)
        if self._is_calibrated():
            scores = svm.worst_margins(self.numbers_, points)
            return scores[:, 1] if len(self.classes_) == 2 else scores
        scores = svm.votes(self.numbers_, points)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


def class_scores(model: Any, X: Any) -> Floats:
    """(samples, classes), larger for the likelier, from any classifier."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    if not hasattr(model, "decision_function"):
        return (model.predict(X)[:, None] == model.classes_).astype(float)
    scores = np.asarray(model.decision_function(X))
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
