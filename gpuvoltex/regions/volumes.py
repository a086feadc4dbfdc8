"""Checking a volume and its mask, once."""

import operator
from functools import reduce
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, as_array, check_sides, to_host
from gpuvoltex.core.boxes import Box, as_labels, bounding_box, label_boxes, mask_for, whole_box
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.checks import one_or_more, whole_number
from gpuvoltex.core.paging import plane_major, sweep, voxelwise
from gpuvoltex.core.volume import Volume
from gpuvoltex.regions.samples import Sample
from gpuvoltex.regions.spacing import voxel_size


def checked(volume: Volume, name: str) -> tuple[Sample, Array | None]:
    """The whole volume with no mask, and its labels."""
    values = as_array(volume.array, "the volume")
    if values.ndim not in (2, 3):
        raise ValueError(f"a volume has the axes (z, y, x), but this has the shape {values.shape}")
    check_sides(values.shape, "the volume")
    labels = None if volume.mask is None else as_labels(mask_for(values, volume.mask), values.shape)
    if isinstance(volume.array, np.ma.MaskedArray):
        known = ~np.ma.getmaskarray(volume.array)
        labels = known if labels is None else to_host(labels) * known
    if values.ndim == 2:
        values, labels = values[None], None if labels is None else labels[None]
    if volume.mask_label is not None:
        if labels is None:
            raise ValueError("mask_label is set, but there is no mask")
        labels = _chosen(labels, labels_in(volume.mask_label))
    roi_box = whole_box(values.shape)
    return Sample(name, plane_major(values), None, roi_box, (0, 0, 0), voxel_size(volume)), labels


def around(labels: Array) -> Box:
    box = bounding_box(labels)
    if box is None:
        raise ValueError("the mask is empty")
    return box


def a_label(inside: Array) -> Any:
    """One of the labels that were cut to their bounding box, whose first plane so has some."""
    return inside[0].max() or inside[0].min()


def has_several(inside: Array) -> bool:
    if inside.dtype == bool:
        return False
    label = a_label(inside)
    return any(((inside[z] != 0) & (inside[z] != label)).any() for z in sweep(inside))


def labels_in(mask_label: Any) -> list[int]:
    return [whole_number("mask_label", n, -(2**63)) for n in one_or_more("mask_label", mask_label)]


def _chosen(labels: Array, wanted: list[int]) -> Array:
    for label in wanted:
        if not any((labels[z] == label).any() for z in sweep(labels)):
            present = listed(list(label_boxes(labels))) or "none"
            raise ValueError(f"the mask has no label {label}; its labels are: {present}")
    return voxelwise(lambda part: reduce(operator.or_, (part == n for n in wanted)), labels)
