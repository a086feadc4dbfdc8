"""A volume with what belongs to it: its mask, and where it lies in space."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.devices import device_of
from gpuvoltex.core.orientation import Affine, Turn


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
    mask_label : int or sequence of int, optional
        The label of `mask` that is the region, or several to merge.
    turn : Turn
        How `read` turned the file's axes.
    patient_id : str, optional
        From a DICOM header. Validation keeps a patient's scans on one side of every split.
    """

    array: Array
    mask: Array | None = None
    spacing: tuple[float, float, float] | None = None
    affine: Affine | None = None
    mask_label: int | Sequence[int] | None = None
    turn: Turn = field(default=Turn(), kw_only=True)
    patient_id: str | None = field(default=None, kw_only=True)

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
