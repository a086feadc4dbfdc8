"""Texture maps: Haralick's measures of the cube around each voxel."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, on_device, to_host
from gpuvoltex.core.checks import choices, whole_number
from gpuvoltex.core.constants import DEFAULT_LEVELS, HARALICK, MAX_WINDOW_RADIUS, OUTSIDE
from gpuvoltex.core.directions import DIRECTIONS
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.memory import stays_on_disk
from gpuvoltex.core.paging import spool_several
from gpuvoltex.core.progress import tracked
from gpuvoltex.core.slabs import grown, relative, split
from gpuvoltex.core.volume import Volume
from gpuvoltex.core.windows import OF_COUNTS, OF_SUMS, SLIDING
from gpuvoltex.features.filtering import filtered_images, filters_for
from gpuvoltex.features.haralick import measures_of
from gpuvoltex.features.matrices import aggregate_directions
from gpuvoltex.features.operands import Operands, Piece
from gpuvoltex.features.quantizer import Quantizer
from gpuvoltex.filters.base import Original
from gpuvoltex.filters.spelling import names_of, prefix_of
from gpuvoltex.regions.scans import Scan
from gpuvoltex.regions.spacing import voxel_size
from gpuvoltex.regions.stack import Stack

_EFFORT = 128
_SLAB_SHARE = 8
"""A voxel's sums take far more memory than other jobs' do, so a slab is this much thinner."""


@shared_parameters
def texture_maps(
    volume: Array | Volume,
    features: str | Sequence[str] = SLIDING,
    *,
    radius: int = 2,
    levels: int = DEFAULT_LEVELS,
    mask: Array | None = None,
    value_range: tuple[float, float] | None = None,
    percentiles: tuple[float, float] | None = None,
    bin_width: float | None = None,
    filters: Any = None,
    spacing: Any = None,
    backend: str = "auto",
    max_memory: int | str | None = None,
    progress: bool = False,
) -> dict[str, Array]:
    """Give each voxel Haralick's measures of the region's pairs in the cube around it.

    The cube is cut at the volume's faces. Pairs are at distance 1, and a measure is the mean over
    the directions that have one. Levels are taken once, from the whole region.

    Parameters
    ----------
    volume : array of shape (..., z, y, x) or (y, x), or Volume
        On the host or on a CUDA device. Leading axes are a batch.
    features : names from `gpuvoltex.HARALICK`, default all but "mcc"
        "mcc" needs a matrix for each window, and takes far longer than all the others.
    radius : int, default 2
        The cube's side is ``2 * radius + 1``. It may be up to 15.
    {levels}
    mask : array of the shape of `volume`, or of one of its volumes, optional
        Its non-zero voxels, less any NaN, are the region. The default is a `Volume`'s own.
    {value_range percentiles bin_width}
    filters : sequence of `gpuvoltex.filters` or of their text, optional
        Map each of these images, whose name then begins the maps' names. The original is one only
        if it is listed, and `value_range` applies to it alone.
    spacing : float or (z, y, x), optional
        The voxel size in millimetres, for the filters. The default is a `Volume`'s own, or else 1.
    {backend}
    max_memory : int or str such as "4GB", default half of what the process may use
        Maps of one volume that take over a quarter of this are read-only maps of scratch files.
    progress : bool, default False
        Show on stderr how many slabs of one volume are done.

    Returns
    -------
    dict of float32 arrays of the shape of `volume`. NaN outside the region, and where a cube holds
    no pair.

    Examples
    --------
    >>> stripes = np.indices((5, 5, 5))[2] % 2
    >>> contrast = texture_maps(stripes, ["contrast"], levels=2)["contrast"]
    >>> round(float(contrast[2, 2, 2]) * 13)  # 9 of the 13 directions cross the stripes.
    9
    """
    names = choices("features", features, HARALICK)
    radius = whole_number("radius", radius, most=MAX_WINDOW_RADIUS)
    quantizer = Quantizer(levels, bin_width, value_range, percentiles)
    if isinstance(volume, Volume):
        if mask is None and (labels := Scan.checked(volume, "the volume").labels) is not None:
            mask = labels.reshape(np.shape(volume.array))
        volume, spacing = volume.array, voxel_size(volume) if spacing is None else spacing
    operands = Operands(volume, mask, backend, "volume", max_memory=max_memory)
    chosen = filters_for(operands.shape, "original" if filters is None else filters)
    count, *shape = operands.values.shape
    total = len(names) * sum(map(len, names_of(chosen)))
    spools = (
        count == 1 and not on_device(operands.values) and stays_on_disk(shape, total, max_memory)
    )
    found: dict[str, Array] = {}
    for own, images in zip(chosen, names_of(chosen), strict=True):
        is_original = isinstance(own, Original)
        values = [operands.values] if is_original else filtered_images(operands, [own], spacing)
        for image, one in zip(images, values, strict=True):
            binning = quantizer if is_original else quantizer.for_filtered_images()
            maps = _maps_of(operands.holding(one), binning, names, radius, spools, progress)
            found |= {prefix_of(image) + name: one for name, one in zip(names, maps, strict=True)}
    quantizer.warn()
    return {name: one.reshape(operands.shape) for name, one in found.items()}


def _maps_of(
    operands: Operands,
    quantizer: Quantizer,
    names: Sequence[str],
    radius: int,
    spools: bool,
    progress: bool,
) -> list[Array]:
    if operands.values.shape[1] == 1:  # The directions are the same, and rows can then make slabs.
        operands.swap_leading_sides()

    def run(stack: Stack) -> Iterator[Piece]:
        batch, bins = quantizer.binned(stack)
        backend, depth = batch.backend, batch.shape[0]

        def mapped(planes: slice) -> Piece:
            read = grown(planes, radius, radius, depth)
            window = batch.quantized(read, bins), bins.top + 1, relative(planes, read), radius
            return planes, _measured(backend, *window, names)

        thickness = backend.slab_voxels // _SLAB_SHARE * depth // batch.values.size
        slabs = split(slice(0, depth), thickness, backend.n_workers())
        shown = progress and len(operands.values) == 1 and len(slabs) > backend.n_workers()
        return tracked(backend.map(mapped, slabs), len(slabs), "Mapping", shown)

    shape = operands.values.shape[1:]

    def on_disk() -> list[Array]:
        pieces = run(operands.stack(slice(0, 1)))
        tiles = ((z.start, 0, [to_host(one[0]) for one in some]) for z, some in pieces)
        return spool_several(shape, tiles)

    if spools:
        return operands.run(on_disk)
    return operands.apply(run, [(shape, np.float32)] * len(names), _EFFORT)


def _measured(
    backend: Backend,
    quantized: Array,
    levels: int,
    planes: slice,
    radius: int,
    names: Sequence[str],
) -> list[Array]:
    maps: dict[str, Array] = {}
    for offered, summed in (
        (OF_SUMS, partial(backend.window_sums, quantized)),
        (OF_COUNTS, partial(backend.window_counts, quantized, levels)),
    ):
        if own := tuple(name for name in names if name in offered):
            sums = summed(planes, radius, own)
            with np.errstate(invalid="ignore"):
                maps |= {name: sums[place] / sums[-1] for place, name in enumerate(own)}
    if "mcc" in names:
        maps["mcc"] = _maximal_correlations(backend, quantized, levels, planes, radius)
    return [maps[name] for name in names]


def _maximal_correlations(
    backend: Backend, quantized: Array, levels: int, planes: slice, radius: int
) -> Array:
    """No sum gives an eigenvalue, so each window has matrices, of only the levels that it holds."""
    xp, (volumes, *sides) = backend.xp, quantized.shape
    reach = [min(radius, side - 1) for side in sides]
    window = tuple(2 * voxels + 1 for voxels in reach)
    padded = xp.full((volumes, *np.add(sides, window) - 1), OUTSIDE, np.int16)
    padded[:, *(slice(r, r + side) for r, side in zip(reach, sides, strict=True))] = quantized
    inside = to_host(quantized[:, planes] != OUTSIDE)
    corners = np.argwhere(inside)
    corners[:, 1] += planes.start
    boxes = np.stack([corners[:, 1:], corners[:, 1:] + window], axis=-1)

    cells = len(DIRECTIONS) * min(levels, math.prod(window)) ** 2 + math.prod(window) + levels
    found = np.empty(len(corners))
    for some in split(slice(0, len(corners)), backend.slab_voxels // cells):
        cubes = backend.cut(padded, corners[some, 0], boxes[some])
        ranks = (backend.histogram(cubes, levels) > 0).cumsum(axis=1)
        rows = (xp.arange(len(cubes)) * levels).reshape(-1, 1, 1, 1)
        known = cubes != OUTSIDE
        packed = (ranks.take(rows + cubes * known) * known - 1).astype(np.int16)
        counts = backend.cooccurrence(packed, int(ranks.max()), DIRECTIONS, window[0], True)
        found[some] = aggregate_directions(measures_of(backend, counts), 1)[:, 0, 0, -1]
    result = np.full(inside.shape, np.nan, np.float32)
    result[inside] = found
    return backend.asarray(result)
