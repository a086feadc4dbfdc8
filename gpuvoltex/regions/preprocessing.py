"""IBSI's preprocessing, in its order: resampling, rounding and resegmentation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, namespace, to_host
from gpuvoltex.core.boxes import Box
from gpuvoltex.regions.cutting import Margin, cut
from gpuvoltex.regions.grids import Grid, Resampling
from gpuvoltex.regions.normalisation import Normalisation
from gpuvoltex.regions.pyradiomics import Conventions, as_stored, scan_as_stored
from gpuvoltex.regions.resampling import nearest_labels, resampled
from gpuvoltex.regions.resegmentation import Resegmentation
from gpuvoltex.regions.rings import Ring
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
    normalisation: Normalisation | None = None
    ring: Ring | None = None
    conventions: Conventions | None = None
    resamples_masks: bool = False
    """Whether files are read with `resample_mask`."""

    def prepared(self, scan: Scan) -> Scan:
        """Do what needs the whole scan, or refuse one that these steps cannot take."""
        if self.needs_mask and scan.labels is None:
            raise ValueError(
                "it has no mask, and the model learned from masked regions only; give it a mask"
            )
        if self.ring and scan.labels is None:
            raise ValueError("ring lies around a region, and it has no mask")
        if scan.series and scan.series.is_converted and not self.converts:
            raise ValueError(
                "its DICOM values were converted, and the model takes them as stored; read it with"
                " convert=False"
            )
        self.grid_for(scan)
        if self.normalisation:
            self.normalisation.measure(scan)
        return scan.with_label(self.conventions.label) if self.conventions else scan

    def grid_for(self, scan: Scan, box: Box | None = None) -> Grid | None:
        """The grid that this scan, or its region in this box, is to be resampled onto, if any."""
        if self.conventions and self.conventions.sizes:
            return self.conventions.grid_for(scan, box)
        if self.resampling is None or scan.is_preprocessed:
            return None
        scan = scan_as_stored(scan) if self.conventions else scan
        return self.resampling.grid_for(scan.shape, scan.spacing)

    def spacing_for(self, scan: Scan) -> Sequence[float]:
        """That of its preprocessed regions, or 1 if it has none."""
        grid = self.grid_for(scan)
        scan = scan_as_stored(scan) if self.conventions else scan
        return grid.spacing if grid else scan.spacing or (1, 1, 1)

    def widened(self, scan: Scan, margin: Margin) -> Margin:
        """The margin to cut with, so that this one is left."""
        if self.conventions and self.conventions.padding is not None:
            margin = (self.conventions.padding,) * 3
        z, y, x = (
            np.add(margin, self.ring.margin(self.spacing_for(scan))).tolist()
            if self.ring
            else margin
        )
        return z, y, x

    def halo(self, scan: Scan, margin: Margin) -> Sequence[int]:
        """How far from a region the scan is read, to give this margin after resampling."""
        grid, margin = self.grid_for(scan), self.widened(scan, margin)
        halo = grid.halo(margin) if grid else margin
        if not self.conventions:
            return halo
        return [max(halo[axis], margin[axis]) for axis in scan.turn.order]

    def cautions(self, scan: Scan) -> tuple[str, ...]:
        """What is done to this scan that the user did not ask for."""
        grid = self.resampling and self.grid_for(scan)
        return (*scan.cautions, *grid.cautions) if grid else scan.cautions

    def applied(self, regions: Sequence[Region], margin: Margin, backend: Backend) -> Stack:
        """Cut out a batch of regions with their margins, and preprocess them on the backend."""
        first, normalisation = regions[0].scan, self.normalisation
        if first.is_preprocessed:
            stack = cut(regions, margin, backend)
            has_holes = first.intensity_mask is not None and stack.values.dtype.kind == "f"
            return stack.without_nan() if has_holes else stack
        stack = self._on_their_grids(regions, self.widened(first, margin), backend)
        stack = self.ring.applied(stack) if self.ring else stack
        stack = (
            normalisation.by_regions(stack) if normalisation and normalisation.by_region else stack
        )
        if self.round_values and stack.values.dtype.kind == "f":
            stack = replace(stack, values=voxel_by_voxel(_rounded, stack.values))
        stack = self.resegmentation.applied(stack)
        if self.conventions:
            self.conventions.check_sizes(stack)
            if self.conventions.resegments_shape and self.resegmentation:
                return replace(stack, morphological_mask=stack.mask)
        return stack

    def _on_their_grids(self, regions: Sequence[Region], margin: Margin, backend: Backend) -> Stack:
        """Normalised by their scans, if they are to be."""
        conventions, normalisation, adjust = self.conventions, self.normalisation, None
        regions = list(map(as_stored, regions)) if conventions else regions
        if normalisation and not normalisation.by_region:
            adjust = partial(normalisation.by_scans, regions, backend)
        if not self.grid_for(regions[0].scan, regions[0].box):
            stack = cut(regions, margin, backend)
            return replace(stack, values=adjust(stack.values)) if adjust else stack
        grids = [grid for region in regions if (grid := self.grid_for(region.scan, region.box))]
        if not (conventions and conventions.sizes):
            return resampled(regions, grids, margin, backend, adjust)
        cropped, boxes = zip(*map(conventions.cropped, grids, regions), strict=True)
        return resampled(regions, cropped, np.array(boxes), backend, adjust)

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
        if self.resegmentation or self.normalisation or scan.values.dtype.kind == "f":
            stack = replace(self, resampling=None).applied([Region.whole(scan)], (0, 0, 0), backend)
            if self.round_values or self.normalisation:
                scan.values = where_it_was(stack.values)
            found = stack.value_stats()
            if self.resegmentation or (found.nans.any() and found.voxels.any()):
                scan.intensity_mask = to_host(stack.without_nan().mask)[0]
        return replace(scan, is_preprocessed=True)


def _rounded(values: Array) -> Array:
    return namespace(values).rint(values)
