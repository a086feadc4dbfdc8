"""A checked scan with its labels, and the regions in it that each get a row."""

import operator
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, as_array, check_sides, to_host
from gpuvoltex.core.boxes import Box, as_labels, grown_box, label_boxes, mask_for, whole_box
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.devices import device_of
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.orientation import Affine, Turn
from gpuvoltex.core.paging import is_paged, plane_major, release, sweep, voxelwise
from gpuvoltex.core.structures import Structure, as_mask, merged, merges, numbers_chosen, wanted_in
from gpuvoltex.core.volume import Series, Volume
from gpuvoltex.regions.spacing import Spacing, slice_axis, voxel_size

Corner = tuple[int, ...]

_SMALL_SCAN = 2**21
_uploading = threading.Lock()


@dataclass(slots=True, eq=False)
class Scan:
    """A whole scan or one box of it. Boxes are always given in the whole scan's indices."""

    name: str
    values: Array
    labels: Array | None
    spacing: Spacing | None
    shape: tuple[int, ...]
    """Of the whole scan."""
    device: int | None
    """The GPU that holds its values, or else its labels."""
    patient_id: str | None = None
    series: Series | None = None
    merged_as: int | None = None
    """If `mask_label` chose or merged labels, the first of them."""
    structures: Sequence[Structure] | None = None
    """The chosen ones, if its mask has names. `labels` is then their `as_mask`."""
    cautions: tuple[str, ...] = ()
    corner: Corner = (0, 0, 0)
    """Where `values` starts in the whole scan."""
    is_preprocessed: bool = False
    acquired_axis: int | None = None
    intensity_mask: Array | None = None
    """If it was preprocessed, the voxels that resegmentation and NaN leave; None for all."""
    turn: Turn = field(default=Turn(), kw_only=True)
    stored_affine: Affine | None = field(default=None, kw_only=True)
    moments: tuple[float, float, float] | None = field(default=None, kw_only=True)
    """If it is to be normalised, the whole scan's voxels, mean and sum of squared deviations."""
    _uploaded: dict[tuple[str, str], Array] | None = None

    @classmethod
    def checked(cls, volume: Volume, name: str) -> "Scan":
        """With `mask_label`, its labels are the bool mask of those that were chosen."""
        values, labels = as_array(volume.array, "the volume"), None
        if values.ndim not in (2, 3):
            raise ValueError(
                f"a volume has the axes (z, y, x), but this has the shape {values.shape}"
            )
        check_sides(values.shape, "the volume")
        if volume.mask is not None:
            labels = as_labels(mask_for(values, volume.mask), values.shape)
        if isinstance(volume.array, np.ma.MaskedArray):
            known = ~np.ma.getmaskarray(volume.array)
            labels = known if labels is None else to_host(labels) * known
        if values.ndim == 2:
            values, labels = values[None], None if labels is None else labels[None]
        merged_as, structures = None, None
        if volume.structures or volume.mask_label is not None:
            labels, merged_as, structures = _chosen(volume, labels)
        facts = voxel_size(volume), values.shape, device_of(values, labels), volume.patient_id
        return cls(
            name,
            plane_major(values),
            labels,
            *facts,
            volume.series,
            merged_as,
            structures,
            turn=volume.turn,
            stored_affine=volume.file_geometry and volume.file_geometry.as_stored,
        )

    @property
    def slice_axis(self) -> int:
        """The axis across the slices as they were acquired, before any resampling."""
        return (
            slice_axis(self.shape, self.spacing)
            if self.acquired_axis is None
            else self.acquired_axis
        )

    @property
    def header(self) -> tuple[str, ...] | None:
        """Its cells in the columns that `HEADER_COLUMNS` names."""
        if self.series:
            return tuple(self.series._replace(patient_id=self.patient_id or "").cells().values())
        return (self.patient_id,) if self.patient_id else None

    @property
    def is_shared(self) -> bool:
        return self._uploaded is not None

    @property
    def is_small_on_device(self) -> bool:
        """Whether copying all of it costs less than a launch for each of its boxes."""
        return self.device is not None and self.values.size <= _SMALL_SCAN

    def with_label(self, label: int) -> "Scan":
        """Only that one, unless the mask has names, or labels were chosen already."""
        if self.labels is None or self.structures is not None or self.merged_as is not None:
            return self
        is_binary = self.labels.dtype == bool and label == 1
        return replace(
            self,
            labels=self.labels if is_binary else _merged(self.labels, [label]),
            merged_as=label,
        )

    def shared(self) -> "Scan":
        """The same scan, to be uploaded once for its many regions, unless it is on disk."""
        return (
            self if is_paged(self.values) or is_paged(self.labels) else replace(self, _uploaded={})
        )

    def uploaded(self, part: str, backend: Backend) -> Array:
        """This array of a shared scan, on the backend."""
        assert self._uploaded is not None
        with _uploading:
            if (part, backend.name) not in self._uploaded:
                self._uploaded[part, backend.name] = backend.keep(getattr(self, part))
        return self._uploaded[part, backend.name]

    def cropped(self, box: Box) -> "Scan":
        """Views of this box."""
        spans = zip(box, self.corner, strict=True)
        own = tuple(slice(span.start - start, span.stop - start) for span, start in spans)
        parts = {part: getattr(self, part) for part in ("values", "labels", "intensity_mask")}
        views = {part: array[own] for part, array in parts.items() if array is not None}
        return replace(
            self, corner=tuple(span.start for span in box), _uploaded=None, structures=None, **views
        )

    def release(self) -> None:
        release(self.values, self.labels, self.intensity_mask)


class ScanScale(NamedTuple):
    """The grey scale that all the patches of a scan take from it. `Batch` explains the fields."""

    low: float
    high: float
    bins_low: float
    bins_high: float
    strays: int = 0
    segmented: bool = False


@dataclass(slots=True, eq=False)
class Region:
    """What one row describes: a whole scan, a label, or a patch. Its voxels are cut out later."""

    name: str
    scan: Scan
    box: Box | None
    """The patch, or the least box around the mask; None if that is still to be found."""
    label: int | None = None
    """Which of the scan's labels is the mask; None for all that are not 0."""
    mask_label: int | None = None
    mask_name: str | None = None
    """With `mask_label`, what the table calls it."""
    refusal: SampleError | None = field(default=None, kw_only=True)
    """Why it has no voxels to describe, if that is known already."""
    grey_scales: Mapping[Hashable, ScanScale] | None = field(default=None, kw_only=True)
    """Of a patch only: its scan's grey scale, by each descriptor's `GreyScale`."""

    @classmethod
    def whole(cls, scan: Scan) -> "Region":
        return cls(scan.name, scan, whole_box(scan.shape))

    def mask_of(self, labels: Array) -> Array:
        if self.label is None:
            return labels if labels.dtype == bool else voxelwise(lambda some: some != 0, labels)
        return voxelwise(lambda some: some == self.label, labels)

    def detached(self, halo: Sequence[int] = (0, 0, 0)) -> "Region":
        """The same region with only the voxels within `halo`, so that its scan can be freed."""
        assert self.box
        part = self.scan.cropped(grown_box(self.box, halo, self.scan.shape))
        if part.labels is not None:
            part.labels = self.mask_of(part.labels)
        if 2 * part.values.size < self.scan.values.size and not is_paged(part.values):
            arrays = part.values, part.labels, part.intensity_mask
            part.values, part.labels, part.intensity_mask = (
                array if array is None else array.copy() for array in arrays
            )
        self.scan.release()
        return replace(self, scan=part, label=None)


def _chosen(volume: Volume, labels: Array) -> tuple[Array, int | None, list[Structure] | None]:
    """The labels, `merged_as` and `structures` of a volume that has names or a `mask_label`."""
    wanted = wanted_in(volume.mask_label)
    if labels is None:
        raise ValueError("mask_label is set, but there is no mask")
    if not volume.structures:
        if names := [one for one in wanted if isinstance(one, str)]:
            present = listed(label_boxes(labels)[0].tolist()) or "none"
            raise ValueError(
                f"the mask has no names, so no {names[0]!r}; its labels are: {present}"
            )
        numbers = list(map(int, wanted))
        return _merged(labels, numbers), numbers[0], None
    by_number = {one.number: one for one in volume.structures.items}
    structures = [by_number[n] for n in numbers_chosen(volume.mask_names, wanted)]
    structures = [merged(structures)] if merges(wanted) else structures
    if structures != list(volume.structures.items):
        labels = as_mask(structures, labels.shape)
    return labels, structures[0].number if len(structures) == 1 else None, structures


def _merged(labels: Array, wanted: list[int]) -> Array:
    for label in wanted:
        if not any((labels[z] == label).any() for z in sweep(labels)):
            present = listed(label_boxes(labels)[0].tolist()) or "none"
            raise ValueError(f"the mask has no label {label}; its labels are: {present}")
    return voxelwise(lambda part: reduce(operator.or_, (part == n for n in wanted)), labels)
