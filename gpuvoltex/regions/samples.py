"""What a descriptor sees of a volume."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpuvoltex.backends.packed import flat, shaped_like
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import Box
from gpuvoltex.core.devices import device_of, using_device
from gpuvoltex.core.paging import sweep
from gpuvoltex.regions.spacing import Spacing

Corner = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ResidentScan:
    """A scan that goes to the backend once, where its many samples are then cut from it."""

    values: Array
    labels: Array | None
    corner: Corner
    _resident: dict[str, list[Array]] = field(default_factory=dict)
    _sending: Any = field(default_factory=threading.Lock)

    def cut(self, backend: Backend, samples: Sequence["Sample"]) -> tuple[Array, Array | None]:
        """The values and the masks of these samples, as a batch."""
        values, labels = self._on(backend)
        shapes = np.array([sample.values.shape for sample in samples])
        corners = np.subtract([sample.corner for sample in samples], self.corner)
        values = backend.cut(values, corners, shapes)
        if labels is None:
            return values, None
        labels = flat(backend.cut(labels, corners, shapes))
        if samples[0].label is None:
            return values, shaped_like(values, labels != 0)
        ids = np.array([sample.label for sample in samples], labels.dtype)
        return values, shaped_like(values, labels == backend.per_voxel(values, ids))

    def _on(self, backend: Backend) -> list[Array]:
        with self._sending:
            if backend.name not in self._resident:
                parts = self.values, self.labels
                self._resident[backend.name] = [p if p is None else backend.keep(p) for p in parts]
        return self._resident[backend.name]


class ScanScale(NamedTuple):
    """What all the patches of a scan take from it. The fields are those of `Batch`."""

    low: float
    high: float
    bins_low: float
    bins_high: float
    strays: int = 0
    segmented: bool = False


class PatchPlacement(NamedTuple):
    corner: Corner
    """Of the patch, in its scan."""
    grey_scale: ScanScale


@dataclass(frozen=True, eq=False)
class Sample:
    """One region and the voxels around it, on the host or on a device."""

    name: str
    values: Array
    mask: Array | None
    roi_box: Box
    """A box within `values` that holds the region."""
    corner: Corner
    """Where `values` starts in the whole volume."""
    spacing: Spacing | None
    morphological_mask: Array | None = None
    """The mask as it was before resegmentation, if there was any."""
    source: ResidentScan | None = None
    label: int | None = None
    """Which of the source's labels the mask is; None for all of them."""
    patch: PatchPlacement | None = None
    cautions: tuple[str, ...] = ()
    """What was done to it that the user did not ask for."""

    @property
    def device(self) -> int | None:
        """The GPU that holds its values, or else its mask."""
        return device_of(self.values, self.mask)

    def centroid(self) -> tuple[float, ...]:
        """The mean (z, y, x) index of the region's voxels in the whole volume."""
        means = [(span.stop - span.start - 1) / 2 for span in self.roi_box]
        if self.mask is not None:
            inside = self.mask[self.roi_box]
            with using_device(self.device):
                planes = np.concatenate([to_host(inside[z].sum((1, 2))) for z in sweep(inside)])
                projection: Any = sum(to_host(inside[z].sum(axis=0)) for z in sweep(inside))
            profiles = planes, projection.sum(axis=1), projection.sum(axis=0)
            means = [float(row @ np.arange(len(row)) / row.sum()) for row in profiles]
        places = zip(self.corner, self.roi_box, means, strict=True)
        return tuple(corner + span.start + mean for corner, span, mean in places)
