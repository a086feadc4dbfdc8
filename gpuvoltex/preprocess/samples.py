"""Checking a volume once, and cutting out each region with the margin that a descriptor reads."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, as_array, check_sides, namespace, to_host
from gpuvoltex.core.checks import one_or_more, whole_number
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.paging import is_paged, plane_major, release, sweep, voxelwise
from gpuvoltex.core.regions import Box, as_labels, bounding_box, grown_box, label_boxes, whole_box
from gpuvoltex.core.slabs import relative
from gpuvoltex.core.volume import Volume
from gpuvoltex.preprocess.resampling import Resampling
from gpuvoltex.preprocess.spacing import Spacing, voxel_size
from gpuvoltex.texture.features import listed


@dataclass(frozen=True, eq=False)
class Sample:
    """One region and the voxels around it, on the host or on a device."""

    name: str
    values: Array
    mask: Array | None
    core: Box
    """The region's own box within `values`."""
    corner: tuple[int, ...]
    """Where `values` starts in the whole volume."""
    spacing: Spacing | None

    def centroid(self) -> tuple[float, ...]:
        """The mean (z, y, x) index of the region's voxels in the whole volume."""
        means = [(span.stop - span.start - 1) / 2 for span in self.core]
        if self.mask is not None:
            inside = self.mask[self.core]
            planes = np.concatenate([to_host(inside[z].sum(axis=(1, 2))) for z in sweep(inside)])
            shadow: Any = sum(to_host(inside[z].sum(axis=0)) for z in sweep(inside))
            profiles = planes, shadow.sum(axis=1), shadow.sum(axis=0)
            means = [float(row @ np.arange(len(row)) / row.sum()) for row in profiles]
        places = zip(self.corner, self.core, means, strict=True)
        return tuple(corner + span.start + mean for corner, span, mean in places)


@dataclass(frozen=True)
class Cutter:
    margin: tuple[int, int, int]
    resampling: Resampling | None = None

    def whole(self, volume: Volume, name: str) -> Sample:
        """The volume's one region."""
        uncut, labels = _checked(volume, name)
        if labels is None:
            return self._region(uncut, None, uncut.core)
        box = _around(labels)
        if _has_several(labels[box]):
            raise ValueError(
                f"the mask has the labels {listed(list(label_boxes(labels[box])))}; choose one, or"
                " several to merge, with mask_label, or use gpuvoltex.extract for a row each"
            )
        return self._region(uncut, labels, box)

    def by_label(
        self, volume: Volume, name: str
    ) -> Iterator[tuple[int | None, Sample | SampleError]]:
        """Each label of the mask, unless `mask_label` chooses. Merged labels go by their first."""
        if volume.mask_label is not None:
            yield _labels_in(volume.mask_label)[0], self.whole(volume, name)
            return
        uncut, labels = _checked(volume, name)
        if labels is None:
            yield None, self._region(uncut, None, uncut.core)
        elif _has_several(labels[box := _around(labels)]):
            for label, own_box in label_boxes(labels).items():
                named = replace(uncut, name=f"{name}, label {label}")
                try:
                    yield label, self._region(named, labels, own_box, label)
                except ValueError as error:
                    yield label, SampleError(named.name, str(error))
        else:
            yield int(_a_label(labels[box])), self._region(uncut, labels, box)

    def without_nan(self, sample: Sample) -> Sample:
        """The sample with its NaN voxels out of the region, which may shrink its box."""
        region = voxelwise(lambda values: values == values, sample.values)
        if sample.mask is not None:
            xp = namespace(region)
            mask = to_host(sample.mask) if xp is np else xp.asarray(sample.mask)
            region = voxelwise(operator.and_, region, mask)
        return self._cut(sample, region, _around(region))

    def _region(
        self, uncut: Sample, labels: Array | None, box: Box, label: int | None = None
    ) -> Sample:
        if self.resampling is None:
            return uncut if labels is None else self._cut(uncut, labels, box, label)
        grid = self.resampling.grid(uncut.values.shape, uncut.spacing)
        seen = grown_box(grid.covering(box), self.margin, grid.shape)
        values, corner = grid.values(uncut.values, seen), tuple(span.start for span in seen)
        resampled = Sample(uncut.name, values, None, whole_box(values.shape), corner, grid.spacing)
        if labels is None:
            return resampled
        region = grid.region(labels, seen, label)
        if (inside := bounding_box(region)) is None:
            raise ValueError("the region is too small to keep a voxel after resampling")
        return self._cut(resampled, region, inside)

    def _cut(self, source: Sample, labels: Array, box: Box, label: int | None = None) -> Sample:
        seen = grown_box(box, self.margin, labels.shape)
        mask = voxelwise(lambda part: part != 0 if label is None else part == label, labels[seen])
        values = source.values[seen]
        if 2 * values.size < source.values.size and not is_paged(values):
            values = values.copy()  # A view would keep the whole scan in memory while this waits.
        release(source.values, labels)
        corner = tuple(start + span.start for start, span in zip(source.corner, seen, strict=True))
        core = tuple(map(relative, box, seen))
        return Sample(source.name, values, mask, core, corner, source.spacing)


def _checked(volume: Volume, name: str) -> tuple[Sample, Array | None]:
    """The whole volume with no mask, and its labels."""
    values = as_array(volume.array, "the volume")
    if values.ndim not in (2, 3):
        raise ValueError(f"a volume has the axes (z, y, x), but this has the shape {values.shape}")
    check_sides(values.shape, "the volume")
    labels = None if volume.mask is None else as_labels(volume.mask, values.shape)
    if isinstance(volume.array, np.ma.MaskedArray):
        known = ~np.ma.getmaskarray(volume.array)
        labels = known if labels is None else to_host(labels) * known
    if values.ndim == 2:
        values, labels = values[None], None if labels is None else labels[None]
    if volume.mask_label is not None:
        if labels is None:
            raise ValueError("mask_label is set, but there is no mask")
        labels = _chosen(labels, _labels_in(volume.mask_label))
    core = whole_box(values.shape)
    return Sample(name, plane_major(values), None, core, (0, 0, 0), voxel_size(volume)), labels


def _around(labels: Array) -> Box:
    box = bounding_box(labels)
    if box is None:
        raise ValueError("the mask is empty")
    return box


def _a_label(inside: Array) -> Any:
    """One of the labels that were cut to their bounding box, whose first plane so has some."""
    return inside[0].max() or inside[0].min()


def _has_several(inside: Array) -> bool:
    if inside.dtype == bool:
        return False
    label = _a_label(inside)
    return any(((inside[z] != 0) & (inside[z] != label)).any() for z in sweep(inside))


def _labels_in(mask_label: Any) -> list[int]:
    return [whole_number("mask_label", n, -(2**63)) for n in one_or_more("mask_label", mask_label)]


def _chosen(labels: Array, wanted: list[int]) -> Array:
    for label in wanted:
        if not any((labels[z] == label).any() for z in sweep(labels)):
            present = listed(list(label_boxes(labels))) or "none"
            raise ValueError(f"the mask has no label {label}; its labels are: {present}")
    return voxelwise(lambda part: reduce(operator.or_, (part == n for n in wanted)), labels)
