"""IBSI's preprocessing, in its order: resampling, rounding and resegmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, namespace, to_host
from gpuvoltex.regions.cutting import Margin, cut
from gpuvoltex.regions.grids import Grid, Resampling
from gpuvoltex.regions.resampling import nearest_labels, resampled
from gpuvoltex.regions.resegmentation import Resegmentation
from gpuvoltex.regions.scans import Region, Scan
from gpuvoltex.regions.stack import Stack, voxel_by_voxel


@dataclass(frozen=True)
class Preprocessing:
    resampling: Resampling | None
    round_values: bool
    resegmentation: Resegmentation
    needs_mask: bool = False
    converts: bool = True
    """Whether DICOM files are read with `convert`."""

    def check(self, scan: Scan) -> None:
        """Refuse a scan that these steps cannot take."""
        if self.needs_mask and scan.labels is None:
            raise ValueError(
                "it has no mask, and the model learned from masked regions only; give it a mask"
            )
        if scan.series and scan.series.is_converted and not self.converts:
            raise ValueError(
                "its DICOM values were converted, and the model takes them as stored; read it with"
                " convert=False"
            )
        self.grid_for(scan)

    def grid_for(self, scan: Scan) -> Grid | None:
        """The grid that this scan is to be resampled onto, if any."""
        if self.resampling is None or scan.is_preprocessed:
            return None
        return self.resampling.grid_for(scan.shape, scan.spacing)

    def halo(self, scan: Scan, margin: Margin) -> Sequence[int]:
        """How far from a region the scan is read, to give this margin after resampling."""
        grid = self.grid_for(scan)
        return grid.halo(margin) if grid else margin

    def cautions(self, scan: Scan) -> tuple[str, ...]:
        """What is done to this scan that the user did not ask for."""
        grid = self.grid_for(scan)
        return (*scan.cautions, *grid.cautions) if grid else scan.cautions

    def applied(self, regions: Sequence[Region], margin: Margin, backend: Backend) -> Stack:
        """Cut out a batch of regions with their margins, and preprocess them on the backend."""
        first = regions[0].scan
        if self.grid_for(first):
            grids = [grid for region in regions if (grid := self.grid_for(region.scan))]
            stack = resampled(regions, grids, margin, backend)
        else:
            stack = cut(regions, margin, backend)
        if first.is_preprocessed:
            has_holes = first.intensity_mask is not None and stack.values.dtype.kind == "f"
            return stack.without_nan() if has_holes else stack
        if self.round_values and stack.values.dtype.kind == "f":
            stack = replace(stack, values=voxel_by_voxel(_rounded, stack.values))
        return self.resegmentation.applied(stack)

    def applied_to_all_of(self, scan: Scan, backend: Backend) -> Scan:
        """Preprocess a scan once for all its patches. New voxels take the nearest label."""

        def where_it_was(volumes: Array) -> Array:
            return to_host(volumes[0]) if scan.device is None else volumes[0]

        cautions, labels = self.cautions(scan), to_host(scan.labels)
        if grid := self.grid_for(scan):
            unmasked = Region.whole(replace(scan, labels=None))
            values = where_it_was(resampled([unmasked], [grid], (0, 0, 0), backend).values)
            labels = None if labels is None else nearest_labels(labels, grid)
            scan = replace(
                scan,
                acquired_axis=scan.slice_axis,
                values=values,
                shape=values.shape,
                spacing=grid.spacing,
            )
        scan = replace(scan, labels=labels, cautions=cautions)
        if self.resegmentation or scan.values.dtype.kind == "f":
            stack = replace(self, resampling=None).applied([Region.whole(scan)], (0, 0, 0), backend)
            if self.round_values:
                scan.values = where_it_was(stack.values)
            found = stack.value_stats()
            if self.resegmentation or (found.nans.any() and found.voxels.any()):
                scan.intensity_mask = to_host(stack.without_nan().mask)[0]
        return replace(scan, is_preprocessed=True)


def _rounded(values: Array) -> Array:
    return namespace(values).rint(values)
