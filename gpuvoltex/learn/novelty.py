"""Turning away what belongs to no known class, by the reconstruction error of kernel PCA."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.checks import real_number
from gpuvoltex.core.labels import checked_column, encoded
from gpuvoltex.learn.features import Floats, matching, matrix_of, note_columns, scale_of, z_scores
from gpuvoltex.learn.splits import fit_in_groups, folds

_FOLDS = 5
_VARIANCE_KEPT = 0.95
_MOST_POINTS = 2000
"""The decomposition's time is cubic, so a larger training set is sampled."""


def _kernel(points: Floats, basis: Floats) -> Floats:
    """z-scored samples lie twice their number of features apart, squared, on average."""
    return rbf_kernel(points, basis, gamma=0.5 / points.shape[1])


def _subspace(matrix: Floats, seed: Any) -> dict[str, Floats]:
    scale = scale_of(matrix)
    basis = z_scores(
        matrix[check_random_state(seed).permutation(len(matrix))[:_MOST_POINTS]], scale
    )
    kernel = _kernel(basis, basis)
    found = KernelPCA(kernel="precomputed", eigen_solver="dense").fit(kernel)
    kept = (
        found.eigenvalues_.cumsum() - found.eigenvalues_ < _VARIANCE_KEPT * found.eigenvalues_.sum()
    )
    axes = found.eigenvectors_[:, kept] / np.sqrt(found.eigenvalues_[kept])
    return {"scale": scale, "basis": basis, "axes": axes, "means": kernel.mean(axis=0)}


def _errors(subspace: dict[str, Floats], matrix: Floats) -> Floats:
    """The squared distance from the subspace, in the kernel's own space."""
    kernel = _kernel(z_scores(matrix, subspace["scale"]), subspace["basis"])
    means = subspace["means"]
    own = kernel.mean(axis=1)
    along = (kernel - own[:, None] - means + means.mean()) @ subspace["axes"]
    return 1 - 2 * own + means.mean() - (along**2).sum(axis=1)


def _final(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class OpenSetClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that answers `other` for a sample unlike all that it was trained on.

    Parameters
    ----------
    estimator : a classifier, or a pipeline that ends in one
        Novelty is judged on the features that reach that classifier.
    other : the label for such a sample
    false_alarms : float, default 0.05
        The share of known samples to turn away. The threshold comes from each training sample's
        error while it, and its group, was held out.
    random_state : int, RandomState or None

    Attributes
    ----------
    estimator_ : the fitted estimator
    classes_ : array of the known classes
    threshold_ : float
    """

    def __init__(
        self,
        estimator: Any,
        other: Any = "other",
        *,
        false_alarms: float = 0.05,
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.other = estimator, other
        self.false_alarms, self.random_state = false_alarms, random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        if not real_number("false_alarms", self.false_alarms, zero=True) < 1:
            raise ValueError(f"false_alarms is a share below 1, not {self.false_alarms}")
        self.classes_, labels = encoded(y, len(X))
        if self.other in self.classes_.tolist():
            raise ValueError(
                f"{self.other!r} is one of the classes; leave those samples out, or change other"
            )
        groups = None if groups is None else checked_column(groups, len(X), "group")
        if not (held_out := folds(labels, groups, _FOLDS, self.random_state)):
            raise ValueError("the novelty threshold needs two groups or more, to hold one out")
        self.estimator_, features = clone(self.estimator), X
        if isinstance(self.estimator_, Pipeline) and len(head := self.estimator_[:-1]):
            features = head.fit_transform(X, y)
            self.estimator_.steps[:-1] = head.steps
        fit_in_groups(_final(self.estimator_), features, y, groups)
        matrix = matrix_of(features)
        note_columns(self, features, matrix)
        errors = [
            _errors(_subspace(matrix[train], self.random_state), matrix[test])
            for train, test in held_out
        ]
        rank = min(math.ceil((len(matrix) + 1) * (1 - self.false_alarms)), len(matrix))
        self.threshold_ = float(np.sort(np.concatenate(errors))[rank - 1])
        self.subspace_ = _subspace(matrix, self.random_state)
        return self

    def _features(self, X: Any) -> Any:
        check_is_fitted(self, "estimator_")
        for _, step in self.estimator_.steps[:-1] if isinstance(self.estimator_, Pipeline) else ():
            X = X if step in (None, "passthrough") else step.transform(X)
        return X

    def novelty(self, X: Any) -> Floats:
        """Each sample's reconstruction error. Above `threshold_` it is `other`."""
        return _errors(self.subspace_, matching(self, self._features(X)))

    def predict(self, X: Any) -> NDArray[Any]:
        features = self._features(X)
        answers = np.array(_final(self.estimator_).predict(features), object)
        answers[_errors(self.subspace_, matching(self, features)) > self.threshold_] = self.other
        alike = isinstance(self.other, str) == (self.classes_.dtype.kind == "U")
        return np.array(answers.tolist()) if alike else answers

    @_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """Of the known classes, as if the sample were of one."""
        return self.estimator_.predict_proba(X)

    @_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """Of the known classes, as if the sample were of one."""
        return self.estimator_.decision_function(X)
