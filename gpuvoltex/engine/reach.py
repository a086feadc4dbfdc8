"""How much of a scan a plan reads around each region."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gpuvoltex.core.constants import WHOLE_SCAN
from gpuvoltex.core.slabs import axis_first
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.source import Frame
from gpuvoltex.regions.cutting import Margin, widest
from gpuvoltex.regions.preprocessing import Preprocessing
from gpuvoltex.regions.pyradiomics import flat_axes
from gpuvoltex.regions.scans import Region, Scan


@dataclass(frozen=True, eq=False)
class Reach:
    """It is small, so that a reader can be told what to keep."""

    preprocessing: Preprocessing
    voxels: Margin
    millimetres: float
    """Both are how far the families read."""
    filters: tuple[Filter, ...]
    first_axis: int | None
    """The axis across which the families find their xy planes; None for the acquired slices."""

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is the same for every scan."""
        steps = self.preprocessing
        return self.first_axis == 0 and not (
            self.millimetres or self.filters or steps.ring or steps.conventions
        )

    def axis(self, scan: Scan) -> int:
        return scan.slice_axis if self.first_axis is None else self.first_axis

    def frame(self, scan: Scan) -> Frame:
        """Of the scan's regions, once they are preprocessed and turned to `axis`."""
        spacing, order = self.preprocessing.spacing_for(scan), axis_first(self.axis(scan))
        across = 0 if self.preprocessing.conventions else order.index(scan.slice_axis)
        return Frame(tuple(spacing[axis] for axis in order), across)

    def of_families(self, scan: Scan) -> Margin:
        """Along the turned axes."""
        if not self.millimetres:
            return self.voxels
        steps = [
            min(math.floor(self.millimetres / size), WHOLE_SCAN)
            for size in self.frame(scan).spacing
        ]
        return widest([self.voxels, steps])

    def of_filters(self, scan: Scan) -> Margin:
        """Along the scan's own axes."""
        return (
            self._turned_back(_of_filters(self.filters, self.frame(scan)), scan)
            if self.filters
            else (0, 0, 0)
        )

    def margin(self, scan: Scan) -> Margin:
        """Of the families and the filters together, along the scan's own axes."""
        if self.is_plain:
            return self.voxels
        z, y, x = self._turned_back(self.of_families(scan), scan)
        dz, dy, dx = self.of_filters(scan)
        return z + dz, y + dy, x + dx

    def _turned_back(self, margin: Sequence[int], scan: Scan) -> Margin:
        z, y, x = (margin[axis_first(self.axis(scan)).index(axis)] for axis in range(3))
        return z, y, x

    def kind_of(self, region: Region) -> Hashable:
        """What the regions of one batch must share."""
        scan, steps = region.scan, self.preprocessing
        if steps.conventions:
            return (
                scan.turn,
                scan.spacing,
                id(scan.stored_affine),
                tuple(flat_axes(region.box)) if region.box else id(region),
            )
        return self.axis(scan), (self.millimetres or self.filters or steps.ring) and self.frame(
            scan
        )


@lru_cache(1024)
def _of_filters(filters: tuple[Filter, ...], frame: Frame) -> Margin:
    return widest([own._margin(frame) for own in filters])


def halo_for(reaches: Sequence[Reach], scan: Scan) -> Margin:
    """The voxels of the scan itself that these plans read around a region."""
    margin = widest([reach.margin(scan) for reach in reaches])
    return widest([reach.preprocessing.halo(scan, margin) for reach in reaches])
