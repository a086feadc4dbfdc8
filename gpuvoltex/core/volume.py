"""A volume with what belongs to it: its mask, and where it lies in space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.devices import device_of
from gpuvoltex.core.orientation import Affine, Turn
from gpuvoltex.core.structures import Structure

HEADER_COLUMNS = "patient_id", "modality", "series_description", "series_uid", "unit"


class Series(NamedTuple):
    """What a DICOM header says of a scan. It holds no name and no date."""

    patient_id: str
    modality: str
    description: str
    uid: str
    frame_of_reference: str
    unit: str | None = None
    is_converted: bool = False
    """Whether `convert` changed its values."""

    def cells(self) -> dict[str, str]:
        """What a table shows of it, by column."""
        shown = self.patient_id, self.modality, self.description, self.uid, self.unit or ""
        return dict(zip(HEADER_COLUMNS, shown, strict=True))


class Structures(NamedTuple):
    items: Sequence[Structure]
    mask: Array
    """The one that was made of them. They no longer count once the volume has another."""


class FileGeometry(NamedTuple):
    """What a file says of its grid beyond one affine, for laying masks on it and for writing."""

    affine: Affine | None
    """That of the volume as it was read. The rest no longer counts once it has another."""
    forms: Sequence[Affine]
    is_oriented: bool
    nifti_fields: Mapping[str, Any] | None
    as_stored: Affine | None
    """The affine before the axes were turned."""


@dataclass(frozen=True, eq=False)
class Volume:
    """One sample. Its mask travels with it through pipelines and cross-validation.

    Parameters
    ----------
    array : array of shape (z, y, x)
        On the host or on a CUDA device. A 2-D image counts as a volume of one slice.
    mask : array of the same shape, optional
        Its non-zero voxels are the region.
    spacing : (z, y, x), optional
        The size of a voxel, in millimetres.
    affine : array of shape (4, 4), optional
        Takes an index (z, y, x, 1) to LPS coordinates (left, posterior, superior, 1).
    mask_label : int, str or a sequence of these, optional
        The label of `mask` that is the region, or several to merge; or the name of a structure.
    turn : Turn
        How `read` turned the file's axes.
    patient_id : str, optional
        From a DICOM header. Validation keeps a patient's scans on one side of every split.
    series, structures, file_geometry : optional
        What `read` found in the files. `unit` and `mask_names` give the most useful parts.
    """

    array: Array
    mask: Array | None = None
    spacing: tuple[float, float, float] | None = None
    affine: Affine | None = None
    mask_label: int | str | Sequence[int | str] | None = None
    turn: Turn = field(default=Turn(), kw_only=True)
    patient_id: str | None = field(default=None, kw_only=True)
    series: Series | None = field(default=None, kw_only=True)
    structures: Structures | None = field(default=None, kw_only=True)
    file_geometry: FileGeometry | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.structures and self.structures.mask is not self.mask:
            object.__setattr__(self, "structures", None)
        if self.file_geometry and self.file_geometry.affine is not self.affine:
            object.__setattr__(self, "file_geometry", None)

    @property
    def unit(self) -> str | None:
        """That of the values, such as "HU" or "SUVbw", if a DICOM header gives one."""
        return self.series.unit if self.series else None

    @property
    def mask_names(self) -> dict[int, str]:
        """The names of the mask's structures, by their numbers; empty if it has none."""
        return {one.number: one.name for one in self.structures.items} if self.structures else {}

    @property
    def forms(self) -> Sequence[Affine]:
        """The affine, and after it any others by which tools may have placed the same voxels."""
        if self.file_geometry:
            return self.file_geometry.forms
        return [] if self.affine is None else [np.asarray(self.affine, float)]

    @property
    def is_oriented(self) -> bool:
        """Whether `forms` lead to the patient's axes."""
        return self.file_geometry.is_oriented if self.file_geometry else self.affine is not None

    @property
    def device(self) -> int | None:
        """The number of the GPU that holds the array, or else the mask; None on the host."""
        return device_of(self.array, self.mask)

    def __repr__(self) -> str:
        def brief(array: Any) -> str:
            shape = "x".join(map(str, np.shape(array)))
            return f"<{shape} {getattr(array, 'dtype', type(array).__name__)}>"

        mask = None if self.mask is None else brief(self.mask)
        settings = f"mask={mask}, spacing={self.spacing}, mask_label={self.mask_label}"
        return f"Volume({brief(self.array)}, {settings})"
