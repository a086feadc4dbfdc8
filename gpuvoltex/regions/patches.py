"""Walking a scan in patches. It is preprocessed once; each patch is then a volume of its own."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import Box, whole_box
from gpuvoltex.core.checks import per_axis, whole_number
from gpuvoltex.core.errors import EmptyRegion
from gpuvoltex.core.paging import is_paged, release, sweep, voxelwise
from gpuvoltex.core.volume import Volume
from gpuvoltex.regions import volumes
from gpuvoltex.regions.cutting import Preprocessing, Region, RegionCropper, known_region
from gpuvoltex.regions.resampling import Grid
from gpuvoltex.regions.samples import Corner, PatchPlacement, ResidentScan, Sample, ScanScale


def _sides(name: str, value: Any) -> tuple[int, ...]:
    return tuple(whole_number(name, side) for side in per_axis(name, value, "number of voxels"))


def _placed(patch: Sample, cropper: RegionCropper, grey_scale: ScanScale) -> Sample:
    """A patch as a descriptor takes it: with its place and its scan's grey scale, and cropped."""
    return cropper.tightened(replace(patch, patch=PatchPlacement(patch.corner, grey_scale)))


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


@dataclass(frozen=True)
class Scan:
    whole: Sample
    """Its mask is of all the labels together, less NaN."""
    labels: Array | None
    merged_as: int | None
    """The name of the one label, if `mask_label` chose it."""
    grid: Grid | None
    follows_labels: bool
    """Whether the mask is just the labels: no NaN or resegmentation took from it."""

    @classmethod
    def of(cls, preprocessing: Preprocessing, volume: Volume, name: str) -> "Scan":
        whole, labels, preprocessing = preprocessing.checked(volume, name)
        values, grid = whole.values, None
        if preprocessing.resampling:
            grid = preprocessing.resampling.grid(values.shape, whole.spacing)
            values = grid.values(values, whole_box(grid.shape))
            labels = None if labels is None else grid.nearest(labels)
            whole = replace(
                whole, values=values, roi_box=whole_box(grid.shape), spacing=grid.spacing
            )
        if labels is not None:
            labels = to_host(labels)
            volumes.around(labels)
            whole = replace(whole, mask=voxelwise(lambda part: part != 0, labels))
        holed = values.dtype.kind == "f" and any(
            (values[z] != values[z]).any() for z in sweep(values)
        )
        whole = preprocessing.refined(replace(whole, mask=known_region(whole)) if holed else whole)
        chosen = None if volume.mask_label is None else volumes.labels_in(volume.mask_label)[0]
        return cls(whole, labels, chosen, grid, not holed and whole.morphological_mask is None)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.whole.values.shape

    def shared(self) -> "Scan":
        """The same scan, which goes to the backend once for all its patches if it can."""
        whole = self.whole
        if not self.follows_labels or is_paged(whole.values) or is_paged(self.labels):
            return self
        return replace(
            self, whole=replace(whole, source=ResidentScan(whole.values, self.labels, whole.corner))
        )

    def patch(self, box: Box, label: int | None = None) -> Sample | None:
        """None if nothing of the region, or of this label, is in the box."""
        whole = self.whole

        def part(array: Array | None) -> Array | None:
            if array is None or label is None or self.labels is None:
                return None if array is None else to_host(array[box]).copy()
            return to_host(array[box]) & (self.labels[box] == label)

        if (mask := part(whole.mask)) is not None and not mask.any():
            return None
        corner = tuple(span.start for span in box)
        values = whole.values[box] if whole.source else whole.values[box].copy()
        name, roi_box = f"{whole.name}, patch at {corner}", whole_box(values.shape)
        morphological_mask = part(whole.morphological_mask)
        return Sample(
            name,
            values,
            mask,
            roi_box,
            corner,
            whole.spacing,
            morphological_mask,
            whole.source,
            label,
        )

    def boxes(self, patching: Patching) -> Iterator[Box]:
        along_z, along_y, along_x = patching.starts(self.shape)
        for z, y in product(along_z, along_y):
            yield from (patching.box_at((z, y, x), self.shape) for x in along_x)
            self.release()

    def release(self) -> None:
        release(self.whole.values, self.whole.mask, self.whole.morphological_mask, self.labels)

    def regions(
        self, patching: Patching, cropper: RegionCropper, grey_scale: ScanScale
    ) -> Iterator[Region]:
        """Each label's part of each patch."""
        found = False
        for box in self.boxes(patching):
            for label in [None] if self.labels is None else _labels_in(self.labels[box]):
                if sample := self.patch(box, label):
                    found, name = True, label if self.merged_as is None else self.merged_as
                    yield name, _placed(sample, cropper, grey_scale)
        if not found:
            yield (
                None,
                EmptyRegion(self.whole.name, "no patch meets the region; use a smaller step"),
            )


def _labels_in(labels: NDArray[Any]) -> list[Any]:
    first = labels.flat[0]
    others = np.unique(labels[labels != first]).tolist()
    return sorted(int(label) for label in (first, *others) if label)


@dataclass(frozen=True, eq=False)
class Patch:
    """A sample for any of a model's descriptors, with its scan's grey scale by their settings."""

    unplaced: Sample
    grey_scales: Mapping[Hashable, ScanScale]

    @property
    def device(self) -> int | None:
        return self.unplaced.device

    def sample(self, cropper: RegionCropper, settings: Hashable) -> Sample:
        return _placed(self.unplaced, cropper, self.grey_scales[settings])
