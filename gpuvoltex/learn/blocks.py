"""Splitting patches so that none which is tested shares a voxel with one that is trained on.

A patch's place is the number of its scan, and its corner in units of the patch's size.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.splits import Indices, Split

BLOCKS = 5
_TOO_CLOSE = (
    "no patches can be held out without sharing voxels with all the others of a class; paint each"
    " class in places that are more than a patch apart, or use a smaller patch"
)


class NoSplit(ValueError):
    """These patches can be learned from, but not validated."""


def _each_in_several(owners: NDArray[Any], labels: Indices) -> bool:
    return all(len(np.unique(owners[labels == label])) > 1 for label in np.unique(labels))


def groups_of(places: Floats, labels: Indices, given: Any) -> tuple[NDArray[Any], str]:
    """What no split divides, and its name.

    That is the groups given, if there are several; else the scans, if every class is in several;
    else slices across each class's longest axis.
    """
    if given is not None and len(np.unique(given)) > 1:
        return np.asarray(given), "group"
    if _each_in_several(places[:, 0], labels):
        return places[:, 0].astype(np.intp), "scan"
    groups = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        longest = 1 + np.ptp(places[own, 1:], axis=0).argmax()
        order = np.lexsort((places[own, longest], places[own, 0]))
        groups[own[order]] = np.arange(len(own)) * BLOCKS // len(own)
    return groups, "spatial block"


def check_divisible(groups: NDArray[Any], unit: str, labels: Indices) -> None:
    if not _each_in_several(groups, labels):
        raise NoSplit("some class lies in only one group" if unit == "group" else _TOO_CLOSE)


def kept_apart(splits: list[Split], places: Floats, labels: Indices) -> list[Split]:
    """Training patches that overlap a tested one go, as does a split that then lacks a class."""
    kept = []
    for train, test in splits:
        gaps, _ = KDTree(places[test]).query(places[train], p=np.inf)
        clear = train[gaps >= 1 - 1e-9]
        if len(np.unique(labels[clear])) == labels.max() + 1:
            kept.append((clear, test))
    if not kept:
        raise NoSplit(_TOO_CLOSE)
    return kept
