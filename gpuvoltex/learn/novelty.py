"""Turning away what belongs to no known class, by the reconstruction error of kernel PCA."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, column_or_1d, gen_batches
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gpuvoltex.core.checks import real_number
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.labels import checked_column, encoded
from gpuvoltex.learn.features import Floats, checked_features, checked_target, scale_of, z_scores
from gpuvoltex.learn.splits import Indices, fit_in_groups, folds

_FOLDS = 5
_VARIANCE_KEPT = 0.95
_MOST_POINTS = 2000
"""The decomposition's time is cubic, so a larger training set is sampled."""
_IDENTICAL = 1 - 1e-12
_USUAL_SQUARE = 2.0
"""The mean square of z-scores that a known sample seldom passes."""
_HIGHEST_THRESHOLD = math.log(10**2 / _USUAL_SQUARE)
"""However few the training samples, one that lies ten deviations away is turned away."""


def _kernel(points: Floats, basis: Floats) -> Floats:
    """z-scored samples lie twice their number of features apart, squared, on average."""
    return rbf_kernel(points, basis, gamma=0.5 / points.shape[1])


def _subspace(matrix: Floats, rows: Indices, seed: Any) -> dict[str, Floats]:
    sampled = matrix[rows[check_random_state(seed).permutation(len(rows))[:_MOST_POINTS]]]
    scale = scale_of(sampled)
    basis = z_scores(sampled, scale)
    kernel = _kernel(basis, basis)
    found = KernelPCA(kernel="precomputed", eigen_solver="dense").fit(kernel)
    kept = (
        found.eigenvalues_.cumsum() - found.eigenvalues_ < _VARIANCE_KEPT * found.eigenvalues_.sum()
    )
    axes = found.eigenvectors_[:, kept] / np.sqrt(found.eigenvalues_[kept])
    parts = {"scale": scale, "basis": basis, "axes": axes, "means": kernel.mean(axis=0)}
    return {**parts, "usual_square": np.array(_USUAL_SQUARE), "identical": np.array(_IDENTICAL)}


def _errors(subspace: dict[str, Floats], matrix: Floats) -> Floats:
    """The squared distance from the subspace in the kernel's own space, and more for a far sample.

    That distance levels off far from the training set, so the logarithm of how far the sample
    lies is added to it. A training sample itself has no error.
    """
    means, found = subspace["means"], []
    for rows in gen_batches(len(matrix), _MOST_POINTS):
        points = z_scores(matrix[rows], subspace["scale"])
        kernel = _kernel(points, subspace["basis"])
        own = kernel.mean(axis=1)
        along = (kernel - own[:, None] - means + means.mean()) @ subspace["axes"]
        remoteness = np.log(np.maximum((points**2).mean(axis=1) / subspace["usual_square"], 1))
        errors = 1 - 2 * own + means.mean() - (along**2).sum(axis=1) + remoteness
        found.append(np.where(kernel.max(axis=1) > subspace["identical"], 0, errors))
    return np.concatenate(found)


def _final(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class OpenSetClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that answers `other` for a sample unlike all that it was trained on.

    Novelty is the reconstruction error of kernel principal component analysis on the training set.

    Parameters
    ----------
    estimator : a classifier, or a pipeline that ends in one
        Novelty is judged on the features that reach that classifier.
    other : a label, default "other"
        The answer for such a sample. It must not be one of the classes.
    false_alarms : float, default 0.05
        The share of known samples to turn away. The threshold comes from each training sample's
        error while it, and its group, was held out.
    random_state : int, RandomState or None, default 0
        Seeds the folds, and the sampling of a large training set.

    Attributes
    ----------
    estimator_ : the fitted estimator
    classes_ : array of the known classes
    threshold_ : float
    """

    __metadata_request__fit: ClassVar = {"groups": True}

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

    @shared_parameters
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the estimator, and find the threshold of novelty.

        Parameters
        ----------
        {X_samples y_classes groups}

        Returns
        -------
        self
        """
        if not real_number("false_alarms", self.false_alarms, zero=True) < 1:
            raise ValueError(f"false_alarms is a share below 1, not {self.false_alarms}")
        y, self.estimator_, features = checked_target(self, y), clone(self.estimator), X
        head: Any = self.estimator_[:-1] if isinstance(self.estimator_, Pipeline) else []
        if not len(head):
            count = len(checked_features(self, X, reset=True))
        self.classes_, labels = encoded(y, len(X) if len(head) else count)
        if self.other in self.classes_.tolist():
            raise ValueError(
                f"{self.other!r} is one of the classes; leave those samples out, or change other"
            )
        groups = None if groups is None else checked_column(groups, len(labels), "group")
        if not (held_out := folds(labels, groups, _FOLDS, self.random_state)):
            raise ValueError("the novelty threshold needs two groups or more, to hold one out")
        self.__dict__.pop("origin_", None)
        if len(head):
            features = fit_in_groups(head, X, self.classes_[labels], groups, "fit_transform")
            self.estimator_.steps[:-1] = head.steps
        fit_in_groups(_final(self.estimator_), features, self.classes_[labels], groups)
        matrix = checked_features(self, features, reset=True)
        errors = [
            _errors(_subspace(matrix, train, self.random_state), matrix[test])
            for train, test in held_out
        ]
        rank = min(math.ceil((len(matrix) + 1) * (1 - self.false_alarms)), len(matrix))
        self.threshold_ = min(float(np.sort(np.concatenate(errors))[rank - 1]), _HIGHEST_THRESHOLD)
        self.subspace_ = _subspace(matrix, np.arange(len(matrix)), self.random_state)
        return self

    def _features(self, X: Any) -> Any:
        check_is_fitted(self, "estimator_")
        for _, step in self.estimator_.steps[:-1] if isinstance(self.estimator_, Pipeline) else ():
            X = X if step in (None, "passthrough") else step.transform(X)
        return X

    @shared_parameters
    def novelty(self, X: Any) -> Floats:
        """Give each sample's error, raised if it lies far off. Above `threshold_` it is `other`.

        Parameters
        ----------
        {X_samples}

        Returns
        -------
        array of shape (n,)
        """
        return _errors(self.subspace_, checked_features(self, self._features(X), reset=False))

    @shared_parameters
    def predict(self, X: Any) -> NDArray[Any]:
        """Give each sample its class, or `other` if it is unlike the training set.

        Parameters
        ----------
        {X_samples}

        Returns
        -------
        array of n labels
        """
        features = self._features(X)
        is_novel = (
            _errors(self.subspace_, checked_features(self, features, reset=False)) > self.threshold_
        )
        known = _final(self.estimator_).predict(features)
        if not is_novel.any():
            return known
        answers = np.array(known, object)
        answers[is_novel] = self.other
        alike = isinstance(self.other, str) == (self.classes_.dtype.kind == "U")
        return np.array(answers.tolist()) if alike else answers

    @shared_parameters
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of right answers. `other` is right for a label that is no known class.

        Parameters
        ----------
        {X_samples y_classes}
        sample_weight : sequence of n numbers, optional
            How much each sample counts.

        Returns
        -------
        float
        """
        truth = np.array(column_or_1d(np.asarray(y, object)))
        truth[[label not in self.classes_.tolist() for label in truth]] = self.other
        return float(np.average(self.predict(X).astype(object) == truth, weights=sample_weight))

    @_has("predict_proba")
    @shared_parameters
    def predict_proba(self, X: Any) -> Floats:
        """Give the probability of each known class, as if the sample were of one.

        Parameters
        ----------
        {X_samples}

        Returns
        -------
        array of shape (n, classes)
        """
        features = self._features(X)
        return _final(self.estimator_).predict_proba(features)

    @_has("decision_function")
    @shared_parameters
    def decision_function(self, X: Any) -> Floats:
        """Give the estimator's scores for the known classes, as if the sample were of one.

        Parameters
        ----------
        {X_samples}

        Returns
        -------
        array of shape (n, classes), or (n,) with two classes
        """
        features = self._features(X)
        return _final(self.estimator_).decision_function(features)
