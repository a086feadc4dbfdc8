"""Walking a scan in patches. It is preprocessed once; each patch is then a volume of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.boxes import Box
from gpuvoltex.core.checks import per_axis, whole_number
from gpuvoltex.regions.scans import Corner, Region, Scan, ScanScale

Scales = Mapping[Any, ScanScale]
"""A scan's grey scales, as `Plan.scales_of` gives them."""


def _sides(name: str, value: Any) -> tuple[int, ...]:
    return tuple(whole_number(name, side) for side in per_axis(name, value, "number of voxels"))


@dataclass(frozen=True)
class Patching:
    size: tuple[int, ...]
    step: tuple[int, ...]

    @classmethod
    def checked(cls, patch: Any, step: Any) -> "Patching | None":
        if patch is None and step is not None:
            raise ValueError("step is the distance between patches, so it needs patch")
        if patch is None:
            return None
        return cls(_sides("patch", patch), _sides("step", patch if step is None else step))

    def size_in(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(min, self.size, shape))

    def starts(self, shape: Sequence[int]) -> list[list[int]]:
        """Along each axis. The last patch ends at the far face, so that no voxel is missed."""
        lasts = np.subtract(shape, self.size_in(shape)).tolist()
        return [[*range(0, last, step), last] for last, step in zip(lasts, self.step, strict=True)]

    def box_at(self, corner: Corner, shape: Sequence[int]) -> Box:
        sides = zip(corner, self.size_in(shape), strict=True)
        return tuple(slice(start, start + side) for start, side in sides)

    def boxes(self, scan: Scan) -> Iterator[Box]:
        along_z, along_y, along_x = self.starts(scan.shape)
        for z, y in product(along_z, along_y):
            yield from (self.box_at((z, y, x), scan.shape) for x in along_x)
            scan.release()

    def regions(self, scan: Scan, scales: Scales, halo: Sequence[int]) -> Iterator[Region]:
        """Each label's part of each patch."""
        names = {one.number: one.name for one in scan.structures or ()}
        for box in self.boxes(scan):
            for label in [None] if scan.labels is None else _labels_in(scan.labels[box]):
                if region := patch_at(box, scan, scales, halo, label):
                    region.mask_label = label if scan.merged_as is None else scan.merged_as
                    region.mask_name = names.get(region.mask_label or 0)
                    yield region


def require_apart(scan: Scan) -> None:
    """Patches go by one array of labels, which must then hold every structure whole."""
    for one in scan.structures or ():
        if one.refusal:
            raise ValueError(f"{one.name}: {one.refusal}")
    if len(scan.structures or ()) > 1 and scan.labels is not None and scan.labels.dtype == bool:
        raise ValueError(
            "its structures overlap; for patches, choose some that do not with mask_label"
        )


def patch_at(
    box: Box, scan: Scan, scales: Scales, halo: Sequence[int], label: int | None = None
) -> Region | None:
    """A patch of a preprocessed scan; None if nothing of the region, or this label, is in it.

    `halo` is how far around it filters read.
    """
    name = f"{scan.name}, patch at {tuple(span.start for span in box)}"
    region = Region(name, scan, box, label, grey_scales=scales)
    region = region if scan.is_shared else region.detached(halo)
    return region if _has_a_voxel(region) else None


def _has_a_voxel(patch: Region) -> bool:
    if patch.scan.intensity_mask is None:
        return True
    assert patch.box
    part = patch.scan.cropped(patch.box)
    left: Any = part.intensity_mask
    return bool((left if part.labels is None else left & patch.mask_of(part.labels)).any())


def _labels_in(labels: NDArray[Any]) -> list[Any]:
    first = labels.flat[0]
    others = np.unique(labels[labels != first]).tolist()
    return sorted(int(label) for label in (first, *others) if label)
