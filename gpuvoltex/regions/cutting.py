"""Cutting out each region, preprocessed, with the margin that a descriptor reads."""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, namespace, to_device_of, to_host
from gpuvoltex.core.boxes import Box, bounding_box, grown_box, label_boxes, whole_box
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import EmptyRegion, SampleError
from gpuvoltex.core.paging import is_paged, release, sweep, voxelwise
from gpuvoltex.core.slabs import relative
from gpuvoltex.core.volume import Volume
from gpuvoltex.regions import volumes
from gpuvoltex.regions.resampling import Resampling
from gpuvoltex.regions.resegmentation import Resegmentation
from gpuvoltex.regions.samples import ResidentScan, Sample

Region = tuple[int | None, Sample | SampleError]
"""A label, and the sample that was cut for it or the reason why there is none."""

_MANY_LABELS = 8
_SMALL_BOX = 2**15
_SIDE_STEP = 4
"""Small boxes grow to multiples of this, so that more of them are of one shape."""


@dataclass(frozen=True)
class Preprocessing:
    """IBSI's steps, in their order."""

    resampling: Resampling | None
    round_values: bool
    resegmentation: Resegmentation
    needs_mask: bool = False

    def checked(self, volume: Volume, name: str) -> tuple[Sample, Array | None, "Preprocessing"]:
        """The whole volume, its labels, and the steps that this volume needs."""
        uncut, labels = volumes.checked(volume, name)
        if self.needs_mask and labels is None:
            raise ValueError(
                "it has no mask, and the model learned from masked regions only; give it a mask"
            )
        resampling = self.resampling and self.resampling.needed(uncut.values.shape, uncut.spacing)
        if resampling:
            uncut = replace(uncut, cautions=resampling.cautions(uncut.spacing))
        return (
            uncut,
            labels,
            self if resampling is self.resampling else replace(self, resampling=resampling),
        )

    def refined(self, sample: Sample) -> Sample:
        """The steps that follow resampling."""
        if self.round_values and sample.values.dtype.kind == "f":
            rounded = voxelwise(namespace(sample.values).rint, sample.values)
            sample = replace(sample, values=rounded, source=None)
        if not self.resegmentation:
            return sample
        morphological_mask = known_region(sample)
        region = self.resegmentation.region(sample.values, morphological_mask)
        if not any(region[z].any() for z in sweep(region)):
            raise EmptyRegion(sample.name, "resegmentation leaves no voxel in the region")
        return replace(sample, mask=region, morphological_mask=morphological_mask, source=None)


def known_region(sample: Sample) -> Array:
    """The mask, less the NaN voxels."""
    known = voxelwise(lambda values: values == values, sample.values)
    if sample.mask is None:
        return known
    return voxelwise(operator.and_, known, to_device_of(known, sample.mask))


@dataclass(frozen=True)
class RegionCropper:
    margin: tuple[int, int, int]
    local: bool
    """Whether a larger box gives the same features."""
    preprocessing: Preprocessing
    tightens: bool = True
    """Whether to crop again after resegmentation; if not, that is left to `narrowed`."""

    def whole(self, volume: Volume, name: str) -> Sample:
        """The volume's one region."""
        uncut, labels, needed = self.preprocessing.checked(volume, name)
        return self._with(needed)._whole(uncut, labels)

    def _with(self, needed: Preprocessing) -> "RegionCropper":
        return self if needed is self.preprocessing else replace(self, preprocessing=needed)

    def _whole(self, uncut: Sample, labels: Array | None) -> Sample:
        if labels is None:
            return self._region(uncut, None, uncut.roi_box)
        box = volumes.around(labels)
        if volumes.has_several(labels[box]):
            raise ValueError(
                f"the mask has the labels {listed(list(label_boxes(labels[box])))}; choose one, or"
                " several to merge, with mask_label, or use gpuvoltex.extract for a row each"
            )
        return self._region(uncut, labels, box)

    def by_label(self, volume: Volume, name: str) -> Iterable[Region]:
        """Each label of the mask, unless `mask_label` chooses. Merged labels go by their first."""
        uncut, labels, needed = self.preprocessing.checked(volume, name)
        return self._with(needed)._by_label(uncut, labels, volume.mask_label)

    def _by_label(self, uncut: Sample, labels: Array | None, chosen: Any) -> Iterable[Region]:
        if labels is None:
            return [(None, self.attempt(uncut, None, uncut.roi_box))]
        box = volumes.around(labels)
        if not volumes.has_several(labels[box]):
            label = volumes.a_label(labels[box]) if chosen is None else volumes.labels_in(chosen)[0]
            return [(int(label), self.attempt(uncut, labels, box))]
        if self.preprocessing.resampling:
            return list(_Labels(self, uncut, labels, label_boxes(labels)))
        seen = grown_box(box, self.margin, labels.shape)
        near = _within(uncut, seen, None, box)
        regions = _Labels(self, near, labels[seen], label_boxes(labels[seen]))
        return regions if len(regions.boxes) >= _MANY_LABELS else list(regions)

    def without_nan(self, sample: Sample) -> Sample:
        """The sample with its NaN voxels out of the region, which may shrink its box."""
        return self.tightened(replace(sample, mask=known_region(sample), source=None))

    def tightened(self, sample: Sample) -> Sample:
        """Cut to its region's box and the margin. With no margin, a larger box does no harm."""
        if sample.mask is None or not any(self.margin):
            return sample
        return self._cropped(
            replace(sample, morphological_mask=None), sample.mask, volumes.around(sample.mask)
        )

    def narrowed(self, sample: Sample) -> Sample:
        """Cut a sample with a wider margin down to the one that this would have made itself."""
        if sample.mask is None:
            return sample
        narrow = self._cropped(sample, sample.mask, sample.roi_box)
        if sample.morphological_mask is None:
            return narrow
        seen = grown_box(sample.roi_box, self.margin, sample.mask.shape)
        return self.tightened(replace(narrow, morphological_mask=sample.morphological_mask[seen]))

    def _cropped(self, sample: Sample, region: Array, box: Box) -> Sample:
        seen = grown_box(box, self.margin, region.shape)
        return _within(sample, seen, region[seen], box)

    def attempt(
        self,
        uncut: Sample,
        labels: Array | None,
        box: Box,
        label: int | None = None,
        grow: bool = False,
    ) -> Sample | SampleError:
        try:
            return self._region(uncut, labels, box, label, grow)
        except EmptyRegion as empty:
            return EmptyRegion(uncut.name, empty.cause)  # With no hold on the arrays.
        except ValueError as error:
            return SampleError(uncut.name, str(error))

    def _region(
        self,
        uncut: Sample,
        labels: Array | None,
        box: Box,
        label: int | None = None,
        grow: bool = False,
    ) -> Sample:
        if self.preprocessing.resampling:
            sample = self._resampled(self.preprocessing.resampling, uncut, labels, box, label)
        elif labels is None:
            sample = uncut
        else:
            seen = grown_box(box, self.margin, labels.shape)
            seen = _of_a_common_shape(seen, labels.shape) if grow else seen
            mask = voxelwise(
                lambda part: part.astype(bool) if label is None else part == label, labels[seen]
            )
            sample = _within(uncut, seen, mask, box)
            release(labels)
        refined = self.preprocessing.refined(sample)
        resegmented = refined.morphological_mask is not None
        return self.tightened(refined) if resegmented and self.tightens else refined

    def _resampled(
        self,
        resampling: Resampling,
        uncut: Sample,
        labels: Array | None,
        box: Box,
        label: int | None,
    ) -> Sample:
        grid = resampling.grid(uncut.values.shape, uncut.spacing)
        seen = grown_box(grid.covering(box), self.margin, grid.shape)
        values, corner = grid.values(uncut.values, seen), tuple(span.start for span in seen)
        resampled = Sample(
            uncut.name,
            values,
            None,
            whole_box(values.shape),
            corner,
            grid.spacing,
            cautions=uncut.cautions,
        )
        if labels is None:
            return resampled
        region = grid.region(labels, seen, label)
        if (inside := bounding_box(region)) is None:
            raise EmptyRegion(
                uncut.name, "the region is too small to keep a voxel after resampling"
            )
        return self._cropped(resampled, region, inside)


@dataclass(frozen=True)
class _Labels:
    """Regions that are cut when their turn comes, so that the scan is held, and sent, just once."""

    cropper: RegionCropper
    uncut: Sample
    labels: Array
    boxes: dict[int, Box]

    def __iter__(self) -> Iterator[Region]:
        uncut, labels, grow = self.uncut, to_host(self.labels), False
        if len(self.boxes) >= _MANY_LABELS and not self.cropper.preprocessing.resampling:
            values = uncut.values
            # A larger box might meet an infinity that the label alone would not.
            grow = self.cropper.local and not (
                values.dtype.kind == "f"
                and any((abs(values[z]) == np.inf).any() for z in sweep(values))
            )
            if not is_paged(values) and not is_paged(labels):
                uncut = replace(uncut, source=ResidentScan(values, self.labels, uncut.corner))
        for label, box in self.boxes.items():
            named = replace(uncut, name=f"{uncut.name}, label {label}", label=label)
            yield label, self.cropper.attempt(named, labels, box, label, grow)


def _of_a_common_shape(box: Box, shape: tuple[int, ...]) -> Box:
    sides = [span.stop - span.start for span in box]
    if math.prod(sides) > _SMALL_BOX:
        return box
    sides = [min(side + -side % _SIDE_STEP, most) for side, most in zip(sides, shape, strict=True)]
    starts = (
        min(span.start, most - side) for span, side, most in zip(box, sides, shape, strict=True)
    )
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))


def _within(whole: Sample, seen: Box, mask: Array | None, roi_box: Box) -> Sample:
    values = whole.values[seen]
    if not whole.source and 2 * values.size < whole.values.size and not is_paged(values):
        values = values.copy()  # A view would keep the whole scan in memory while this waits.
    release(whole.values)
    corner = tuple(start + span.start for start, span in zip(whole.corner, seen, strict=True))
    return replace(
        whole, values=values, mask=mask, roi_box=tuple(map(relative, roi_box, seen)), corner=corner
    )
