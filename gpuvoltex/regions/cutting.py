"""Cutting a batch of regions out of their scans, onto the backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import Volumes, flat, shaped_like
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, to_device_of, working_dtype
from gpuvoltex.core.boxes import Boxes, as_boxes, as_slices, grown_boxes
from gpuvoltex.regions.scans import Region
from gpuvoltex.regions.stack import Stack, alone_on, voxel_by_voxel

Margin = tuple[int, int, int]


def widest(margins: Sequence[Sequence[int]]) -> Margin:
    z, y, x = map(max, zip((0, 0, 0), *margins, strict=True))
    return z, y, x


def cut(regions: Sequence[Region], margin: Margin, backend: Backend) -> Stack:
    """Each region's box and its margin, as far as its scan reaches. A patch has no margin."""
    first, roi_boxes = regions[0], as_boxes([region.box for region in regions])
    boxes = roi_boxes
    if any(margin) and not first.scan.is_preprocessed:
        boxes = grown_boxes(roi_boxes, margin, [region.scan.shape for region in regions])
    mask, morphological_mask = masks_in(regions, boxes, backend), None
    if first.scan.intensity_mask is not None:
        left = _cut(regions, "intensity_mask", boxes, backend, bool)
        morphological_mask = (
            voxel_by_voxel(lambda some: some | True, left) if mask is None else mask
        )
        mask = voxel_by_voxel(lambda a, b: a & to_device_of(a, b), left, morphological_mask)
    return Stack(
        backend,
        [region.name for region in regions],
        values_in(regions, boxes, backend),
        mask,
        morphological_mask=morphological_mask,
        spacings=[region.scan.spacing for region in regions],
        corners=boxes[..., 0],
        roi_boxes=roi_boxes - boxes[..., :1],
        margin=margin,
        are_tight=not first.scan.is_preprocessed,
    )


def surroundings(patches: Sequence[Region], margin: Margin, backend: Backend) -> Stack:
    """The values around some patches, which filters read."""
    roi_boxes = as_boxes([patch.box for patch in patches])
    boxes = grown_boxes(roi_boxes, margin, [patch.scan.shape for patch in patches])
    names, values = [patch.name for patch in patches], values_in(patches, boxes, backend)
    return Stack(
        backend, names, values, None, corners=boxes[..., 0], roi_boxes=roi_boxes - boxes[..., :1]
    )


def values_in(regions: Sequence[Region], boxes: Boxes, backend: Backend) -> Volumes:
    return _cut(regions, "values", boxes, backend, working_dtype(regions[0].scan.values.dtype))


def masks_in(regions: Sequence[Region], boxes: Boxes, backend: Backend) -> Volumes | None:
    first = regions[0]
    if first.scan.labels is None:
        return None
    if len(regions) == 1:
        (labels,) = _views(regions, "labels", boxes)
        return alone_on(backend, first.mask_of(labels), bool)
    if first.label is None:
        return _cut(regions, "labels", boxes, backend, bool)
    labels = _cut(regions, "labels", boxes, backend, working_dtype(first.scan.labels.dtype))
    ids = np.array([region.label for region in regions], labels.dtype)
    return shaped_like(labels, flat(labels) == backend.per_voxel(labels, ids))


def _cut(
    regions: Sequence[Region], part: str, boxes: Boxes, backend: Backend, dtype: Any
) -> Volumes:
    """These boxes of one of the scans' arrays, by whichever way takes the fewest transfers."""
    scan = regions[0].scan
    if len(regions) == 1:
        return alone_on(backend, _views(regions, part, boxes)[0], dtype)
    if scan.is_shared and scan.values.size <= backend.resident_voxels:
        scans, numbers = scan.uploaded(part, backend)[None], np.zeros(len(regions), int)
    elif scan.is_small_on_device:
        arrays = [getattr(region.scan, part) for region in regions]
        scans = backend.stack(arrays, arrays[0].dtype)
        numbers = np.arange(len(regions))
    else:
        return backend.stack(_views(regions, part, boxes), dtype)
    found = backend.cut(scans, numbers, _in_own_indices(regions, boxes))
    return shaped_like(found, flat(found).astype(dtype, copy=False))


def _views(regions: Sequence[Region], part: str, boxes: Boxes) -> list[Array]:
    own = as_slices(_in_own_indices(regions, boxes))
    return [getattr(region.scan, part)[box] for region, box in zip(regions, own, strict=True)]


def _in_own_indices(regions: Sequence[Region], boxes: Boxes) -> Boxes:
    return boxes - np.array([region.scan.corner for region in regions])[..., None]
