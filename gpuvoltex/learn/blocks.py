"""Splitting patches so that none which is tested shares a voxel with one that is trained on.

A patch's place is the number of its scan, and its corner in units of the patch's size.
"""

import numpy as np
from scipy.spatial import KDTree

from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.splits import Indices, Split

BLOCKS = 5


class TooClose(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "no patches can be held out without sharing voxels with all the others of a class;"
            " paint each class in places that are more than a patch apart, or use a smaller patch"
        )


def in_several_scans(places: Floats, labels: Indices) -> bool:
    return all(np.ptp(places[labels == label, 0]) > 0 for label in np.unique(labels))


def groups_of(places: Floats, labels: Indices) -> Indices:
    """The scans, if every class is in several. Else slices across each class's longest axis."""
    if in_several_scans(places, labels):
        return places[:, 0].astype(np.intp)
    groups = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        longest = 1 + np.ptp(places[own, 1:], axis=0).argmax()
        order = np.lexsort((places[own, longest], places[own, 0]))
        groups[own[order]] = np.arange(len(own)) * BLOCKS // len(own)
    return groups


def kept_apart(splits: list[Split], places: Floats, labels: Indices) -> list[Split]:
    """Training patches that overlap a tested one go, as does a split that then lacks a class."""
    kept = []
    for train, test in splits:
        gaps, _ = KDTree(places[test]).query(places[train], p=np.inf)
        clear = train[gaps >= 1 - 1e-9]
        if len(np.unique(labels[clear])) == labels.max() + 1:
            kept.append((clear, test))
    if not kept:
        raise TooClose
    return kept
