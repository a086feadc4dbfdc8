"""Masks: their labels, and the boxes around them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, as_array, namespace, to_host
from gpuvoltex.core.devices import device_of
from gpuvoltex.core.paging import is_paged, plane_major, sweep, voxelwise
from gpuvoltex.core.slabs import grown

Box = tuple[slice, ...]

_LABEL_ROUNDING = 0.01
"""Scaled storage leaves labels this far from whole, as in 2.99995."""


def mask_for(values: Array, mask: Any) -> Array:
    """The mask as an array, which is never on another GPU than the values."""
    mask = as_array(mask, "the mask")
    return mask if device_of(values, mask) == device_of(mask) else to_host(mask)


def as_labels(mask: Any, shape: tuple[int, ...]) -> Array:
    """The mask as bools or whole numbers, where it lies."""
    labels = as_array(mask, "the mask")
    if labels.shape != shape:
        raise ValueError(f"the mask has shape {labels.shape}, but the volume has shape {shape}")
    labels = plane_major(labels) if labels.ndim == 3 else labels
    if labels.dtype.kind != "f":
        return labels
    return voxelwise(_whole, labels) if labels.ndim == 3 else _whole(labels)


def _whole(labels: Array) -> Array:
    whole = namespace(labels).rint(labels)
    with np.errstate(invalid="ignore"):
        near = abs(labels - whole) <= _LABEL_ROUNDING
    if not near.all():
        raise ValueError(
            f"the mask holds values that are not whole labels, such as {float(labels[~near][0]):g};"
            " threshold it first, as in mask > 0.5"
        )
    if not float(abs(whole).max()) < 2**31:
        raise ValueError("the mask has labels too large for floats to hold; store it as integers")
    return whole.astype(np.int32)


def whole_box(shape: Sequence[int]) -> Box:
    return tuple(slice(0, side) for side in shape)


def grown_box(box: Box, margin: Sequence[int], shape: Sequence[int]) -> Box:
    return tuple(map(grown, box, margin, margin, shape))


def projections(mask: Array) -> list[NDArray[np.intp]]:
    """Along each axis, the planes in which a 3-D mask is not all zero; no axes if it is empty."""
    if is_paged(mask):
        return _projections_on_disk(mask)
    (planes,) = to_host(mask.any(axis=(1, 2))).nonzero()
    if not planes.size:
        return []
    return [planes, *_rows_and_columns(to_host(mask[planes[0] : planes[-1] + 1].any(axis=0)))]


def _projections_on_disk(mask: Array) -> list[NDArray[np.intp]]:
    planes, projection = np.zeros(len(mask), bool), np.zeros(mask.shape[1:], bool)
    for z in sweep(mask):
        planes[z] = mask[z].any(axis=(1, 2))
        projection |= mask[z].any(axis=0)
    return [*planes.nonzero(), *_rows_and_columns(projection)] if planes.any() else []


def _rows_and_columns(projection: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    return [np.flatnonzero(projection.any(axis=axis)) for axis in (1, 0)]


def bounding_box(mask: Array) -> Box | None:
    """The least box around a 3-D mask's non-zero voxels, or None if it has none."""
    return tuple(slice(span.item(0), span.item(-1) + 1) for span in projections(mask)) or None


def label_boxes(labels: Array) -> dict[int, Box]:
    """The least box around each label, in order of label, whatever the size of the ids."""
    labels = to_host(labels)
    height, width = labels.shape[1:]
    runs = []
    for z, plane in enumerate(chain.from_iterable(labels[span] for span in sweep(labels))):
        changes = np.ones((height, width + 1), bool)
        changes[:, 1:-1] = plane[:, 1:] != plane[:, :-1]
        y, x = np.divmod(np.flatnonzero(changes), width + 1)
        starts = np.flatnonzero(x < width)
        ids = plane[y[starts], x[starts]].astype(
            np.int64
        )  # Past 2**63 they wrap, and stay distinct.
        starts, ids = starts[ids != 0], ids[ids != 0]
        runs.append([ids, np.full_like(ids, z), y[starts], x[starts], x[starts + 1] - 1])
    table = np.concatenate(runs, axis=1)
    table = table[:, np.argsort(table[0], kind="stable")]
    ids, firsts = np.unique(table[0], return_index=True)
    lows = np.minimum.reduceat(table[[1, 2, 3]], firsts, axis=1).T.tolist()
    stops = (np.maximum.reduceat(table[[1, 2, 4]], firsts, axis=1).T + 1).tolist()
    ids = ids.view(np.uint64) if labels.dtype.kind == "u" else ids
    boxes = sorted(zip(ids.tolist(), lows, stops, strict=True))
    return {label: tuple(map(slice, low, stop)) for label, low, stop in boxes}
