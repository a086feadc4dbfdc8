"""An RBF support vector machine, one class against one, as plain arrays.

Each pair of classes is fitted apart, because cuML shows the numbers of a two-class model only.
"""

from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC

from gpuvoltex.learn.features import Floats, scale_of, z_scores
from gpuvoltex.learn.splits import Indices, Split

# Nearest to the usual choice first, which so wins a tie. Gamma is per feature.
_PENALTIES = (10, 100, 1000, 1)
_WIDTHS = (0.1, 1, 0.01, 0.001)
_ROWS_AT_A_TIME = 512


def search(
    library: Any, matrix: Floats, labels: Indices, folds: list[Split]
) -> tuple[float, float]:
    """The C and gamma that get most held-out samples right."""
    gammas = [width / matrix.shape[1] for width in _WIDTHS]
    right = dict.fromkeys(product(gammas, _PENALTIES), 0)
    for train, test in folds:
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
                right[gamma, penalty] += int(
                    (np.asarray(machine.predict(rows[test])) == labels[test]).sum()
                )
    gamma, penalty = max(right, key=right.__getitem__)
    return penalty, gamma


def fit(
    library: Any, points: Floats, labels: Indices, penalty: float, gamma: float
) -> dict[str, NDArray[Any]]:
    """`pulls[n, c]` is how hard vector n pulls towards its own class against class c."""
    classes = int(labels.max()) + 1
    pulls, biases = np.zeros((len(points), classes)), np.zeros((classes, classes))
    for first, second in combinations(range(classes), 2):
        pair = np.flatnonzero((labels == first) | (labels == second))
        is_second = (labels[pair] == second).astype(np.int32)
        machine = library(C=penalty, gamma=gamma).fit(points[pair], is_second)
        support = np.asarray(machine.support_)
        pulls[pair[support], np.where(is_second[support], first, second)] = abs(
            np.ravel(machine.dual_coef_)
        )
        biases[second, first] = np.ravel(machine.intercept_)[0]
    used = pulls.any(axis=1)
    return {
        "vectors": points[used],
        "labels": labels[used],
        "pulls": pulls[used],
        "biases": biases - biases.T,
        "gamma": np.array(gamma),
    }


def scores(numbers: dict[str, NDArray[Any]], points: Floats) -> Floats:
    """The contests that each class wins, and less than a third more or less by their margins."""
    members = [numbers["labels"] == label for label in range(len(numbers["biases"]))]
    parts = []
    for start in range(0, len(points), _ROWS_AT_A_TIME):
        kernel = rbf_kernel(
            points[start : start + _ROWS_AT_A_TIME],
            numbers["vectors"],
            gamma=float(numbers["gamma"]),
        )
        pulled = np.stack([kernel[:, own] @ numbers["pulls"][own] for own in members], axis=1)
        margins = pulled - pulled.swapaxes(1, 2) + numbers["biases"]
        total = margins.sum(axis=2)
        parts.append((margins > 0).sum(axis=2) + total / (3 * (abs(total) + 1)))
    return np.concatenate(parts)
