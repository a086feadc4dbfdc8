"""An RBF support vector machine, one class against one, as plain arrays.

Each pair of classes is fitted apart, because cuML shows the numbers of a two-class model only.
"""

from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import check_random_state, gen_batches

from gpuvoltex.learn.features import Floats, scale_of, z_scores
from gpuvoltex.learn.splits import Indices, Split, folds

Machine = dict[str, NDArray[Any]]

# Nearest to the usual choice first, which so wins a tie. Gamma is per feature.
_PENALTIES = (10, 100, 1000, 1)
_WIDTHS = (0.1, 1, 0.01, 0.001)
_SEARCH_FOLDS = 3
_MOST_SEARCHED, _MOST_IN_ONE_FIT = 2000, 3000
"""libsvm's time grows faster than the square of its rows, and it cannot be interrupted."""
_KERNEL_VALUES_AT_A_TIME = 2**22
_SLOPES = 0.01, 10.0
_USUAL_SLOPE = 1.0


def fit(
    library: Any, matrix: Floats, scale: Floats, labels: Indices, groups: Any, seed: Any
) -> tuple[Machine, dict[str, float]]:
    """Search for C and gamma, fit with them, and calibrate on the search's held-out rows."""
    random = check_random_state(seed)
    rows = _stratified_parts(labels, _MOST_SEARCHED, random)[0]
    searched = matrix[rows], labels[rows]
    splits = folds(labels[rows], None if groups is None else groups[rows], _SEARCH_FOLDS, seed)
    penalty, gamma = search(library, *searched, splits)
    machine = _fitted(library, matrix, scale, labels, penalty, gamma, random)
    machine["slope"] = np.array(_slope(library, *searched, splits, penalty, gamma, random))
    return machine, {"C": penalty, "gamma": gamma}


def _stratified_parts(labels: Indices, most: int, random: Any) -> list[Indices]:
    """Random parts of about `most` rows at most, each with its share of every class, or one row."""
    count = -(-len(labels) // most)
    if count == 1:
        return [np.arange(len(labels))]
    members = [random.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return [np.concatenate([own[n % len(own) :: count] for own in members]) for n in range(count)]


def search(
    library: Any, matrix: Floats, labels: Indices, splits: list[Split]
) -> tuple[float, float]:
    """The C and gamma that get most held-out samples right."""
    gammas = [width / matrix.shape[1] for width in _WIDTHS]
    right = dict.fromkeys(product(gammas, _PENALTIES), 0)
    for train, test in splits:
        if len(set(labels[train])) < 2:
            continue
        points = z_scores(matrix, scale_of(matrix[train]))
        squares = euclidean_distances(points, points[train], squared=True)
        for gamma in gammas:
            # libsvm is several times faster when it is handed the kernel.
            rows = np.exp(-gamma * squares) if library is SVC else points
            kernel = {"kernel": "precomputed"} if library is SVC else {"gamma": gamma}
            for penalty in _PENALTIES:
                machine = library(C=penalty, **kernel).fit(rows[train], labels[train])
                answers = np.asarray(machine.predict(rows[test]))
                right[gamma, penalty] += int((answers == labels[test]).sum())
    gamma, penalty = max(right, key=right.__getitem__)
    return penalty, gamma


def _fitted(
    library: Any,
    matrix: Floats,
    scale: Floats,
    labels: Indices,
    penalty: float,
    gamma: float,
    random: Any,
) -> Machine:
    """A large pair of classes gets the mean of machines that are each fitted on a part of it.

    `dual_coef[n, c]` is the weight of vector n for its own class against class c.
    """
    classes = int(labels.max()) + 1
    dual_coef, biases = np.zeros((len(matrix), classes)), np.zeros((classes, classes))
    for first, second in combinations(range(classes), 2):
        pair = np.flatnonzero((labels == first) | (labels == second))
        parts = _stratified_parts(
            labels[pair], _MOST_IN_ONE_FIT if library is SVC else len(pair), random
        )
        for rows in (pair[part] for part in parts):
            points = z_scores(matrix[rows], scale)
            is_second = (labels[rows] == second).astype(np.int32)
            if library is SVC:
                machine = SVC(C=penalty, kernel="precomputed").fit(
                    rbf_kernel(points, gamma=gamma), is_second
                )
            else:
                machine = library(C=penalty, gamma=gamma).fit(points, is_second)
            support = np.asarray(machine.support_)
            opponents = np.where(is_second[support], first, second)
            dual_coef[rows[support], opponents] += abs(np.ravel(machine.dual_coef_)) / len(parts)
            biases[second, first] += np.ravel(machine.intercept_)[0] / len(parts)
    used = dual_coef.any(axis=1)
    return {
        "vectors": z_scores(matrix[used], scale),
        "labels": labels[used],
        "dual_coef": dual_coef[used],
        "biases": biases - biases.T,
        "gamma": np.array(gamma),
    }


def _slope(
    library: Any,
    matrix: Floats,
    labels: Indices,
    splits: list[Split],
    penalty: float,
    gamma: float,
    random: Any,
) -> float:
    """Platt's scaling (1999), with no offset, so that the machine's answer is the likeliest."""
    classes, held_out, truth = int(labels.max()) + 1, [], []
    for train, test in splits:
        if len(set(labels[train])) == classes:
            scale = scale_of(matrix[train])
            machine = _fitted(library, matrix[train], scale, labels[train], penalty, gamma, random)
            held_out.append(worst_margins(machine, z_scores(matrix[test], scale)))
            truth.append(labels[test])
    if not held_out:
        return _USUAL_SLOPE
    margins, members = np.concatenate(held_out), np.eye(classes)[np.concatenate(truth)]
    # A few samples that are all right do not prove certainty: Laplace's rule keeps some doubt.
    seen = (members @ members.sum(axis=0))[:, None]
    targets = (members * seen + 1) / (seen + classes)
    found = minimize_scalar(
        lambda slope: -(targets * log_softmax(slope * margins, axis=1)).sum(), bounds=_SLOPES
    )
    return float(found.x)


def _margins(machine: Machine, points: Floats) -> Floats:
    """(samples, classes, classes): by how much each class beats each other one."""
    vectors, classes = machine["vectors"], len(machine["biases"])
    members = [np.flatnonzero(machine["labels"] == label) for label in range(classes)]
    squares, parts = np.einsum("ij,ij->i", vectors, vectors), []
    for rows in gen_batches(len(points), max(_KERNEL_VALUES_AT_A_TIME // len(vectors), 1)):
        kernel = euclidean_distances(points[rows], vectors, Y_norm_squared=squares, squared=True)
        np.exp(kernel * -float(machine["gamma"]), out=kernel)
        sums = np.stack([kernel[:, own] @ machine["dual_coef"][own] for own in members], axis=1)
        parts.append(sums - sums.swapaxes(1, 2) + machine["biases"])
    return np.concatenate(parts)


def worst_margins(machine: Machine, points: Floats) -> Floats:
    """Each class's margin against its strongest rival. Only one that beats all has it above 0."""
    margins = _margins(machine, points)
    return np.where(np.eye(margins.shape[1], dtype=bool), np.inf, margins).min(axis=2)


def probabilities(machine: Machine, points: Floats) -> Floats:
    return softmax(machine["slope"] * worst_margins(machine, points), axis=1)


def votes(machine: Machine, points: Floats) -> Floats:
    """The scores of a model of format 1, which has no calibration.

    They are the contests that each class wins, and less than a third more or less by their margins.
    """
    margins = _margins(machine, points)
    total = margins.sum(axis=2)
    return (margins > 0).sum(axis=2) + total / (3 * (abs(total) + 1))
