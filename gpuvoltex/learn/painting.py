"""The patches to learn from: those around a sample of the painted voxels."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import Box
from gpuvoltex.core.paging import release, sweep, voxelwise
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.formats import named_format
from gpuvoltex.io.masks.alignment import aligned
from gpuvoltex.io.reading import read
from gpuvoltex.regions.grids import Grid
from gpuvoltex.regions.patches import Patching, require_apart
from gpuvoltex.regions.scans import Scan

MOST_CLASSES = 255


def paint_of(volume: Volume, scan: Scan, given: Any) -> tuple[Array, Any]:
    """Where to draw patches, by label; and the one class of them all, if that is what was given."""
    labels = scan.labels
    if given is None:
        require_apart(scan)
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _looks_like_a_path(given)):
        given = read(given)
    if isinstance(given, Volume):
        given = aligned(given, volume, resample=False)
    if np.ndim(given) > 0:
        paint = to_host(Scan.checked(Volume(volume.array, given), "").labels)
        if labels is not None:
            paint = voxelwise(lambda some, inside: some * (inside != 0), paint, to_host(labels))
        return paint, None
    if given is not None and labels is None:
        return np.broadcast_to(True, scan.shape), given
    if given is not None:
        return voxelwise(lambda inside: inside != 0, labels), given
    if volume.mask is None or volume.mask_label is not None:
        raise ValueError(
            "it needs a class, or a mask whose labels are painted classes (and no mask_label)"
        )
    return labels, None


def _looks_like_a_path(text: str) -> bool:
    """And not like the name of a class, even if there is no such file."""
    return named_format(Path(text)) is not None or (
        len(Path(text).parts) > 1 and Path(text).exists()
    )


def identity(values: Array) -> bytes:
    """The same for a scan that is given twice, as with two sets of paint."""
    depth = len(values)
    planes = (to_host(values[z]).astype(float) for z in (depth // 4, depth // 2, 3 * depth // 4))
    return hashlib.blake2b(
        repr(values.shape).encode() + b"".join(p.tobytes() for p in planes)
    ).digest()


def painted_boxes(
    scan: Scan,
    grid: Grid | None,
    paint: Array,
    patching: Patching,
    most: int,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Box]]:
    """For each label, up to `most` different patches, each as near to centred on it as fits."""
    size = np.array(patching.size_in(scan.shape))
    for label, voxels in _drawn(to_host(paint), most, rng).items():
        centres = voxels if grid is None else grid.from_source(voxels)
        corners = (np.rint(centres).astype(int) - size // 2).clip(0, scan.shape - size)
        for corner in np.unique(corners, axis=0).tolist():
            yield label, patching.box_at(corner, scan.shape)


def _drawn(paint: NDArray[Any], most: int, rng: np.random.Generator) -> dict[int, NDArray[Any]]:
    """Up to `most` voxels of each label, found in two passes over the planes."""
    counts: defaultdict[int, NDArray[Any]] = defaultdict(lambda: np.zeros(len(paint), int))
    for z, plane in enumerate(chain.from_iterable(paint[span] for span in sweep(paint))):
        for label, count in zip(*np.unique(plane[plane != 0], return_counts=True), strict=True):
            counts[int(label)][z] = count
        if len(counts) > MOST_CLASSES:
            raise ValueError(
                f"it has more than {MOST_CLASSES} painted classes; is that mask a scan?"
            )
    if not counts:
        raise ValueError("nothing is painted in it")
    drawn = {}
    for label, in_plane in sorted(counts.items()):
        ends = in_plane.cumsum()
        ranks = rng.choice(ends[-1], min(most, ends[-1]), replace=False)
        planes, found = np.searchsorted(ends, ranks, "right"), []
        for z in np.unique(planes).tolist():
            places = np.flatnonzero(paint[z] == label)[ranks[planes == z] - ends[z]]
            found.append([np.full(len(places), z), *np.divmod(places, paint.shape[2])])
            release(paint)
        drawn[label] = np.concatenate(found, axis=1).T
    return drawn
