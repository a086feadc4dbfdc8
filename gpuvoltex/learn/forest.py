"""A random forest as plain arrays: the nodes of all its trees, one after another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.learn.features import Floats

TREES = 90


def flattened(forest: Any) -> dict[str, NDArray[Any]]:
    """From scikit-learn's forest. A leaf is its own child, so that all rows take the same steps."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    children = [
        np.where(
            tree.children_left < 0,
            np.arange(tree.node_count),
            [tree.children_left, tree.children_right],
        )
        + root
        for tree, root in zip(trees, roots, strict=True)
    ]
    votes = np.concatenate([tree.value[:, 0] for tree in trees])
    return {
        "roots": roots,
        "children": np.concatenate(children, axis=1),
        "columns": np.concatenate([tree.feature for tree in trees]).clip(0),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "votes": (votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-300)).astype(np.float32),
    }


def scores(numbers: dict[str, NDArray[Any]], points: Floats) -> Floats:
    values, rows = points.astype(np.float32), np.arange(len(points))  # As the trees were grown.
    nodes = np.repeat(numbers["roots"][:, None], len(points), axis=1)
    for _ in numbers["columns"]:  # No path is longer, even in a damaged file.
        right = values[rows, numbers["columns"][nodes]] > numbers["thresholds"][nodes]
        nodes, before = numbers["children"][right.astype(np.intp), nodes], nodes
        if (nodes == before).all():
            break
    total: Any = sum(numbers["votes"][leaves].astype(np.float64) for leaves in nodes)
    return total / total.sum(axis=1, keepdims=True)
