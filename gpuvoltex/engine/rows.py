"""The outcome for one region: its features and what is known about them, or why it has none."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.errors import EmptyRegion, SampleError
from gpuvoltex.regions.scans import Region

OK = "ok"


class Row(NamedTuple):
    """Checkpoints store the fields from `mask_label` on in this order, so add new ones last."""

    name: str
    features: NDArray[np.float64]
    mask_label: int | None
    status: str
    """`OK`, or why some or all of the features are missing."""
    voxels: int | None = None
    """None if it failed, and 0 if preprocessing left no voxel."""
    centroid: Sequence[float] | None = None
    spacing: Sequence[float] | None = None
    grey_scale: Sequence[float] | None = None
    depth: int = 0
    """The number of slices, on which some descriptors' columns depend."""
    cautions: Sequence[str] = ()
    patch: Sequence[int] | None = None
    strays: int | None = None
    header: Sequence[str] | None = None
    """What `Scan.header` gives."""
    mask_name: str | None = None

    @classmethod
    def of_error(cls, error: SampleError, region: Region | None = None) -> "Row":
        voxels = 0 if isinstance(error, EmptyRegion) else None
        row = cls(error.sample, np.empty(0), None, error.cause, voxels)
        if region is None:
            return row
        named: dict[str, Any] = {"mask_label": region.mask_label, "mask_name": region.mask_name}
        return row._replace(header=region.scan.header, **named)

    @property
    def failed(self) -> bool:
        return self.voxels is None

    def raise_if_failed(self, number: int | None = None) -> None:
        if self.failed:
            raise SampleError(self.name, self.status, number)
