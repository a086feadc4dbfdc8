"""A picture of maps over their scan. It needs no display."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import bounding_box, grown_box, whole_box
from gpuvoltex.core.files import replaced
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.volume import Volume
from gpuvoltex.regions.spacing import voxel_size

_MOST_PIXELS = 512
_SURROUNDINGS = 24
_PANEL_INCHES = 3.2


def preview(
    volume: Volume, maps: Mapping[str, Array] | Array, path: str | os.PathLike[str] | None = None
) -> Any:
    """Draw one xy slice of the scan, and each map over it: the slice with most of the region.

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
    from matplotlib.ticker import MaxNLocator

    maps = maps if isinstance(maps, Mapping) else {"": maps}
    shape = (1, *np.shape(volume.array))[-3:]
    shown = _view(shape, None if volume.mask is None else volume.mask.reshape(shape))
    scan = to_host(volume.array.reshape(shape)[shown]).astype(float)
    _, height, width = voxel_size(volume) or (1, 1, 1)
    columns = len(maps) + 1 if len(maps) < 4 else math.ceil(math.sqrt(len(maps) + 1))
    rows = math.ceil((len(maps) + 1) / columns)
    figure = Figure(figsize=(_PANEL_INCHES * columns, 0.85 * _PANEL_INCHES * rows))
    # A layout engine would take longer than the maps do.
    figure.subplots_adjust(0.01, 0.02, 1 - 0.22 / columns, 1 - 0.12 / rows, wspace=0.3, hspace=0.18)
    for number, name in enumerate([f"slice {shown[0]}", *maps], start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_axis_off()
        axes.set_title(name, fontsize="medium", parse_math=False)
        drawing: dict[str, Any] = {"aspect": height / width, "interpolation": "nearest"}
        axes.imshow(scan, cmap="gray", **_robust_range(scan), **drawing)
        if number == 1:
            continue
        values = to_host(maps[name].reshape(shape)[shown])
        if values.dtype.kind == "f":
            drawn = axes.imshow(
                values, cmap="viridis", alpha=0.8, **_robust_range(values), **drawing
            )
            figure.colorbar(drawn, axes.inset_axes((1.03, 0.1, 0.04, 0.8)), ticks=MaxNLocator(3))
        else:
            colours = np.ma.masked_where(values == 0, values.astype(int) % 10)
            axes.imshow(colours, cmap="tab10", alpha=0.5, vmin=-0.5, vmax=9.5, **drawing)
    if path is not None:
        with replaced(Path(path).expanduser()) as draft:
            figure.savefig(draft, dpi=100)
    return figure


def _view(shape: tuple[int, ...], mask: Array | None) -> tuple[int, slice, slice]:
    """A plane, and the rows and columns around the region there."""
    z, box = shape[0] // 2, whole_box(shape)
    if mask is not None:
        areas = np.concatenate(
            [to_host((mask[span] != 0).sum(axis=(1, 2))) for span in sweep(mask)]
        )
        largest = np.flatnonzero(areas == areas.max())
        z = int(largest[len(largest) // 2])
        box = grown_box(bounding_box(mask[z : z + 1]) or box, [_SURROUNDINGS] * 3, shape)
    step = math.ceil(max(span.stop - span.start for span in box[1:]) / _MOST_PIXELS)
    return z, slice(box[1].start, box[1].stop, step), slice(box[2].start, box[2].stop, step)


def _robust_range(values: Array) -> dict[str, Any]:
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [1, 99]) if known.size else (0, 1)
    return {"vmin": low, "vmax": high}
