"""A picture of maps over their scan. It needs no display."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import bounding_box, whole_box
from gpuvoltex.core.files import replaced
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.planes import Index, planes_through
from gpuvoltex.regions.scans import Scan

_SURROUNDINGS = 0.2
"""So much of the region's longest side is shown around it."""
_GAP = 8
_PLANE_INCHES, _CONTOUR = 1.9, "#ff4040"
_MOST_IN_A_LEGEND = 10


class _View(NamedTuple):
    planes: list[Index]
    voxel: list[int]
    pixel: float
    """Its side, in millimetres or else in voxels."""

    def of(self, volume: Array) -> NDArray[np.float64]:
        """The planes side by side, with NaN between them."""
        parts = [_picked(volume, plane) for plane in self.planes]
        height = max(map(len, parts))
        rows = [((height - len(part)) // 2, (height - len(part) + 1) // 2) for part in parts]
        padded = (
            np.pad(p, (r, (0, _GAP)), constant_values=np.nan)
            for p, r in zip(parts, rows, strict=True)
        )
        return np.hstack(list(padded))[:, :-_GAP]


def _picked(volume: Array, plane: Index) -> NDArray[np.float64]:
    """A plane across the slices touches all of a file, so one on disk is read a slab at a time."""
    z, y, x = np.broadcast_arrays(*plane)
    found = np.empty(z.shape)
    for span in sweep(volume):
        here = (span.start <= z) & (z < span.stop)
        found[here] = to_host(volume[z[here], y[here], x[here]])
    return found


def preview(
    volume: Volume, maps: Mapping[str, Array] | Array, path: str | os.PathLike[str] | None = None
) -> Any:
    """Draw the axial, coronal and sagittal planes through a region, and each map over them.

    The picture has the region's contour and a scale bar, and its greys suit the region's values.

    Parameters
    ----------
    volume : Volume
        The scan, with its mask if it has one.
    maps : array of the scan's shape, or a mapping from names to such arrays
        A map of whole numbers is drawn as classes, with 0 left clear.
    path : path, optional
        Where to save the picture.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from matplotlib.figure import Figure

    maps = maps if isinstance(maps, Mapping) else {"": maps}
    scan = Scan.checked(volume, "the volume")
    view = _view(scan)
    grey = view.of(scan.values)
    inside = np.isfinite(grey) if scan.labels is None else np.nan_to_num(view.of(scan.labels)) != 0
    low, high = _robust_range(grey[inside])
    spare = 0 if scan.labels is None else (high - low) / 4
    columns = math.ceil(math.sqrt((len(maps) + 1) / 4))
    rows, width = math.ceil((len(maps) + 1) / columns), _PLANE_INCHES * max(len(view.planes), 2)
    size = columns * (width + 1.3), rows * (min(width * len(grey) / grey.shape[1], width) + 0.5)
    figure = Figure(figsize=size)
    # A layout engine would take longer than the maps do.
    figure.subplots_adjust(
        0.01, 0.1 / size[1], 1 - 1.2 / size[0], 1 - 0.35 / size[1], 1.3 / width, 0.3
    )
    place = "z {}, y {}, x {}".format(*view.voxel) if len(view.planes) > 1 else "the image"
    for number, name in enumerate([place, *maps], start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_axis_off()
        axes.set_title(name, fontsize="medium", parse_math=False)
        drawn = axes.imshow(
            grey, cmap="gray", vmin=low - spare, vmax=high + spare, interpolation="nearest"
        )
        if number == 1:
            _colour_bar(axes, drawn, volume.unit or "")
            _scale_bar(
                axes,
                view.pixel,
                grey.shape[1] / len(view.planes),
                "mm" if scan.spacing else "voxels",
            )
        else:
            _overlay(axes, view.of(maps[name].reshape(scan.shape)), maps[name].dtype.kind == "f")
        if scan.labels is not None and inside.any():
            axes.contour(inside, [0.5], colors=_CONTOUR, linewidths=0.8)
    if path is not None:
        with replaced(Path(path).expanduser()) as draft:
            figure.savefig(draft, dpi=100)
    return figure


def _view(scan: Scan) -> _View:
    """Through the middle of the slice that has most of the region."""
    box, spacing = whole_box(scan.shape), np.array(scan.spacing or (1, 1, 1))
    voxel, mask = [side // 2 for side in scan.shape], scan.labels
    if mask is not None and (own := bounding_box(mask)):
        areas = np.concatenate([to_host((mask[z] != 0).sum(axis=(1, 2))) for z in sweep(mask)])
        z = _middle(areas == areas.max())
        plane = to_host(mask[z] != 0)
        y = _middle(plane.sum(axis=1) == plane.sum(axis=1).max())
        voxel, box = [z, y, _middle(plane[y])], own
    starts, stops = np.array([(span.start, span.stop) for span in box]).T
    around = np.ceil(_SURROUNDINGS * ((stops - starts) * spacing).max() / spacing).astype(int)
    starts, stops = np.maximum(starts - around, 0), np.minimum(stops + around, scan.shape)
    planes = planes_through((voxel - starts).tolist(), (stops - starts).tolist(), spacing.tolist())
    shifted = [
        tuple(own + start for own, start in zip(plane, starts, strict=True)) for plane in planes
    ]
    return _View(shifted, voxel, (stops - starts)[2] * spacing[2] / planes[0][2].size)


def _middle(chosen: NDArray[np.bool_]) -> int:
    return int(np.flatnonzero(chosen)[chosen.sum() // 2])


def _overlay(axes: Any, values: NDArray[np.float64], is_measure: bool) -> None:
    from matplotlib.patches import Patch

    if is_measure:
        low, high = _robust_range(values)
        _colour_bar(
            axes, axes.imshow(values, "viridis", vmin=low, vmax=high, interpolation="nearest")
        )
        return
    classes = np.nan_to_num(values).astype(int)
    colours = np.ma.masked_where(classes == 0, (classes - 1) % 10)
    drawn = axes.imshow(colours, "tab10", alpha=0.6, vmin=-0.5, vmax=9.5, interpolation="nearest")
    shown = np.unique(classes[classes != 0]).tolist()[:_MOST_IN_A_LEGEND]
    if keys := [Patch(color=drawn.to_rgba((n - 1) % 10), alpha=0.6, label=str(n)) for n in shown]:
        axes.legend(
            handles=keys,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize="small",
            ncols=1 + (len(keys) > 5),
            handlelength=1,
            columnspacing=0.6,
        )


def _colour_bar(axes: Any, drawn: Any, label: str = "") -> None:
    from matplotlib.ticker import MaxNLocator

    bar = axes.figure.colorbar(drawn, axes.inset_axes((1.02, 0.1, 0.02, 0.8)), ticks=MaxNLocator(3))
    bar.set_label(label, parse_math=False)


def _scale_bar(axes: Any, pixel: float, pixels: float, unit: str) -> None:
    """Of a round length, which is at most a third of a plane."""
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    most = pixel * pixels / 3
    power = 10.0 ** math.floor(math.log10(most))
    length = power * max(step for step in (1, 2, 5) if step * power <= most * 1.001)
    bar = AnchoredSizeBar(
        axes.transData,
        length / pixel,
        f"{length:g} {unit}",
        "lower left",
        0.2,
        fontproperties={"size": 8},
    )
    bar.patch.set(alpha=0.7, linewidth=0)
    axes.add_artist(bar)


def _robust_range(values: Array) -> Sequence[float]:
    known = values[np.isfinite(values)]
    return np.percentile(known, [1, 99]).tolist() if known.size else (0, 1)
