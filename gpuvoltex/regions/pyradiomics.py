"""Where pyradiomics prepares a region otherwise than IBSI does.

It works along the axes as the file stores them. It resamples from the first voxel's corner, and
only around the region, and its filters take that box for the whole image.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.boxes import Box, Boxes, as_boxes, sides_of
from gpuvoltex.core.orientation import Turn, spacing_of
from gpuvoltex.regions.grids import Grid
from gpuvoltex.regions.scans import Region, Scan
from gpuvoltex.regions.stack import Stack


@dataclass(frozen=True)
class Conventions:
    label: int
    sizes: tuple[float, ...] | None
    """To resample to, along the stored z, y and x. 0 keeps an axis."""
    order: int
    padding: int | None
    """The voxels around the region that filters see; None for all."""
    least_dimensions: int
    least_voxels: int
    resegments_shape: bool

    def grid_for(self, scan: Scan, box: Box | None = None) -> Grid | None:
        """An axis on which the region has one voxel is kept."""
        if self.sizes is None:
            return None
        scan = scan_as_stored(scan)
        old, is_flat = np.array(scan.spacing or (1, 1, 1), float), flat_axes(box)
        new = np.where(np.equal(self.sizes, 0) | is_flat, old, self.sizes)
        if np.allclose(old, new):
            return None
        steps, (z, y, x) = new / old, new.tolist()
        shape = np.ceil(scan.shape * (old / new)).astype(int).tolist()
        axes = tuple(
            axis for axis in np.argsort(-steps, kind="stable").tolist() if steps[axis] != 1
        )
        return Grid(tuple(shape), (z, y, x), (steps - 1) / 2, steps, self.order, axes)

    def cropped(self, grid: Grid, region: Region) -> tuple[Grid, Boxes]:
        """The grid with its `nearest_voxels`, and the box of it that is resampled."""
        old, padding = np.array(region.scan.spacing or (1, 1, 1)), self.padding or 0
        start, stop = (as_boxes([region.box])[0].T - 0.5) * (old / grid.spacing)
        box = np.stack([np.floor(start - padding), np.ceil(stop + padding) + 1], -1)
        box = box.clip(0, np.reshape(grid.shape, (3, 1))).astype(np.int64)
        affine = region.scan.stored_affine
        origins = (
            np.zeros(3) if affine is None else affine[:3, 3] @ (affine[:3, :3] / spacing_of(affine))
        )
        nearest = map(_nearest_voxels, range(3), origins, old, grid.spacing, box)
        return replace(grid, nearest_voxels=tuple(nearest)), box

    def check_sizes(self, stack: Stack) -> None:
        if stack.mask is None:
            return
        voxels = stack.value_stats().voxels
        dimensions = (sides_of(stack.extents()[..., :2]) > 1).sum(axis=1)
        stack.refuse(
            (voxels > 0) & (dimensions < self.least_dimensions),
            lambda n: (
                f"its region spans {dimensions[n]} dimensions, and minimumROIDimensions is"
                f" {self.least_dimensions}"
            ),
        )
        stack.refuse(
            (voxels > 0) & (voxels <= self.least_voxels),
            lambda n: (
                f"its region has {voxels[n]:.0f} voxels, and must have more than minimumROISize,"
                f" {self.least_voxels}"
            ),
        )


def _nearest_voxels(
    axis: int, origin: float, old: float, new: float, span: Sequence[int]
) -> NDArray[np.int64]:
    """For each index of a grid, to the span's end.

    Many lie halfway between two voxels, and rounding decides. So this goes by way of millimetres,
    and along x from a row's two ends, in the very steps by which ITK comes to its answers.
    """
    start, count = span[0], span[1] - span[0]
    first = origin + old * (0.5 * (new - old) / old + start / (old / new))
    places = (first + new * np.arange(count + 1) - origin) * (1 / old)
    places = (
        places[0] + np.arange(count + 1) / count * (places[-1] - places[0]) if axis == 2 else places
    )
    return np.pad(np.floor(places[:-1] + 0.5).astype(np.int64), (start, 0))


def flat_axes(box: Box | None) -> list[bool]:
    return [span.stop - span.start == 1 for span in box] if box else [False] * 3


def scan_as_stored(scan: Scan) -> Scan:
    """With the file's own axes, and its voxel size to the last digit."""
    back, affine = scan.turn.inverse(), scan.stored_affine
    spacing = scan.spacing and (
        scan.spacing[back.order[0]],
        scan.spacing[back.order[1]],
        scan.spacing[back.order[2]],
    )
    if (
        spacing
        and affine is not None
        and all(map(partial(math.isclose, rel_tol=1e-6), spacing_of(affine), spacing))
    ):
        spacing = spacing_of(affine)
    if scan.turn == Turn() and spacing == scan.spacing:
        return scan
    held = tuple(
        slice(start, start + side)
        for start, side in zip(scan.corner, scan.values.shape, strict=True)
    )
    return replace(
        scan,
        values=back.array(scan.values),
        labels=None if scan.labels is None else back.array(scan.labels),
        spacing=spacing,
        shape=tuple(scan.shape[axis] for axis in back.order),
        corner=tuple(span.start for span in _turned(held, scan.shape, back)),
        turn=Turn(),
        _uploaded=None,
    )


def as_stored(region: Region) -> Region:
    assert region.box
    scan = region.scan
    return replace(
        region, scan=scan_as_stored(scan), box=_turned(region.box, scan.shape, scan.turn.inverse())
    )


def _turned(box: Box, shape: Sequence[int], turn: Turn) -> Box:
    return tuple(
        slice(shape[axis] - box[axis].stop, shape[axis] - box[axis].start) if flips else box[axis]
        for axis, flips in zip(turn.order, turn.flips, strict=True)
    )
