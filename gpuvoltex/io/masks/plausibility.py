"""Noticing a scan that was given in the place of a mask."""

import numpy as np

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.boxes import bounding_box

_PLANES_LOOKED_AT = 8
_FEW_LABELS = 8
_LEAST_EQUAL_SHARE = 0.4
"""Of neighbouring voxels. Even labels that are two voxels across reach a half."""


def require_labels(labels: Array, image: Array) -> None:
    """Refuse a mask, on the image's grid, that holds a scan's grey values."""
    if labels.dtype == bool or (box := bounding_box(labels)) is None:
        return
    some = slice(box[0].start, box[0].stop, -(-(box[0].stop - box[0].start) // _PLANES_LOOKED_AT))
    part, values = np.array(labels[some, *box[1:]]), image[some, *box[1:]]
    inside = (part != 0) & (part != labels[0, 0, 0])  # The corner shows any other background.
    if not inside.any() or len(np.unique(part[inside])) <= _FEW_LABELS:
        return
    pairs = equal = 0
    for own, known in (part, inside), (part.swapaxes(1, 2), inside.swapaxes(1, 2)):
        paired = known[:, 1:] & known[:, :-1]
        pairs, equal = pairs + paired.sum(), equal + (paired & (own[:, 1:] == own[:, :-1])).sum()
    if equal < _LEAST_EQUAL_SHARE * pairs or np.array_equal(part[inside], values[inside]):
        raise ValueError(
            "the mask holds the grey values of a scan, and not labels; if its voxels that are not 0"
            " are the region, save mask != 0"
        )
