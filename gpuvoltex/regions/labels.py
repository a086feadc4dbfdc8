"""Finding a scan's regions by its labels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import flat, shaped_like
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, working_dtype
from gpuvoltex.core.boxes import Box, Boxes, as_slices, bounding_box, grown_box, label_boxes
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import EMPTY_MASK, EmptyRegion, SampleError, refuse
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.structures import Structure
from gpuvoltex.regions.scans import Region, Scan

_MANY_LABELS = 8


def box_of_mask(labels: Array) -> Box:
    box = bounding_box(labels)
    if box is None:
        raise ValueError(EMPTY_MASK)
    return box


def only_region(scan: Scan) -> Region:
    """The region of a scan whose mask, if it has one, must have one label."""
    if scan.labels is None:
        return Region.whole(scan)
    if scan.structures is not None:
        return _only_structure(scan, scan.structures)
    if scan.is_small_on_device:
        return Region(scan.name, scan, None)
    box = box_of_mask(scan.labels)
    if _has_several(scan.labels[box]):
        raise ValueError(_choose_one(scan))
    return Region(scan.name, scan, box)


def _only_structure(scan: Scan, structures: Sequence[Structure]) -> Region:
    if len(structures) > 1:
        raise ValueError(_choose_one(scan))
    if not (structures and structures[0].box):
        raise ValueError((structures and structures[0].refusal) or EMPTY_MASK)
    scan.cautions += tuple(filter(None, [structures[0].caution]))
    return Region(scan.name, scan, structures[0].box)


def with_boxes(regions: Sequence[Region], backend: Backend) -> list[Region]:
    """Do what `only_region` left undone, for a batch of masks on a GPU, with two waits in all."""
    scans, names = [region.scan for region in regions], [region.name for region in regions]
    masks: list[Array] = [scan.labels for scan in scans]
    labels = backend.stack(masks, masks[0].dtype)
    labels = shaped_like(labels, flat(labels).astype(working_dtype(labels.dtype), copy=False))
    inside = shaped_like(labels, flat(labels) != 0)
    least, greatest, voxels, *_ = backend.value_stats(labels, inside).T
    refuse(names, voxels == 0, EMPTY_MASK)
    refuse(names, least < greatest, lambda n: _choose_one(scans[n]))
    boxes = as_slices(backend.mask_extents(inside)[..., :2])
    return [replace(region, box=box) for region, box in zip(regions, boxes, strict=True)]


def regions_by_label(scan: Scan, halo: Sequence[int]) -> Iterable[Region]:
    """A region for each label, with only the voxels within `halo` of them."""
    if scan.labels is None:
        return [Region.whole(scan)]
    if scan.structures is not None:
        if not scan.structures:
            raise ValueError(EMPTY_MASK)
        named = _Structures(replace(scan, labels=None, structures=None), halo, scan.structures)
        grown = (grown_box(one.box, halo, scan.shape) for one in scan.structures if one.box)
        voxels = sum(math.prod(span.stop - span.start for span in box) for box in grown)
        return list(named) if voxels <= scan.values.size else named
    box = box_of_mask(scan.labels)
    if not _has_several(scan.labels[box]):
        label = int(_a_label(scan.labels[box])) if scan.merged_as is None else scan.merged_as
        return [Region(scan.name, scan, box, None, label).detached(halo)]
    ids, boxes = label_boxes(scan.labels[box])
    boxes += np.array([span.start for span in box])[:, None]
    regions = _Labels(scan.cropped(grown_box(box, halo, scan.shape)), halo, ids, boxes)
    return regions if len(ids) >= _MANY_LABELS else list(regions)


@dataclass(frozen=True)
class _Labels:
    """Makes the regions when their turn comes, so that a reader sends their scan just once."""

    scan: Scan
    halo: Sequence[int]
    ids: NDArray[Any]
    boxes: Boxes

    def __iter__(self) -> Iterator[Region]:
        scan = self.scan.shared() if len(self.ids) >= _MANY_LABELS else self.scan
        for label, box in zip(self.ids.tolist(), as_slices(self.boxes), strict=True):
            region = Region(f"{scan.name}, label {label}", scan, box, label, label)
            yield region if scan.is_shared else region.detached(self.halo)


@dataclass(frozen=True)
class _Structures:
    """As `_Labels`, for regions that each have a mask of their own."""

    scan: Scan
    halo: Sequence[int]
    structures: Sequence[Structure]

    def __iter__(self) -> Iterator[Region]:
        for one in self.structures:
            name, part = f"{self.scan.name}, {one.name}", self.scan.cropped((slice(0, 0),) * 3)
            if one.box is None:
                kind, cause = (
                    (SampleError, one.refusal)
                    if one.refusal
                    else (EmptyRegion, "the structure covers no voxel")
                )
                yield Region(
                    name, part, None, None, one.number, one.name, refusal=kind(name, cause)
                )
                continue
            region = Region(name, self.scan, one.box, None, one.number, one.name).detached(
                self.halo
            )
            region.scan.labels = one.mask_in(grown_box(one.box, self.halo, self.scan.shape))
            region.scan.cautions += tuple(filter(None, [one.caution]))
            yield region


def _a_label(inside: Array) -> Any:
    """Return one of the labels in their bounding box, whose first plane must have some."""
    return inside[0].max() or inside[0].min()


def _has_several(inside: Array) -> bool:
    if inside.dtype == bool:
        return False
    label = _a_label(inside)
    middle = len(inside) // 2  # That plane alone will often tell.
    spans = chain([slice(middle, middle + 1)], sweep(inside))
    return any(((inside[z] != 0) & (inside[z] != label)).any() for z in spans)


def _choose_one(scan: Scan) -> str:
    names = [f'"{one.name}"' for one in scan.structures or ()]
    kind, found = (
        ("structures", names) if names else ("labels", label_boxes(scan.labels)[0].tolist())
    )
    return (
        f"the mask has the {kind} {listed(found, 30)}; choose one, or"
        " several to merge, with mask_label, or use gpuvoltex.extract for a row each"
    )
