"""DICOM RT structure sets. A voxel is in a structure if its centre is, by the even-odd rule."""

import mmap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray

from gpuvoltex.core.constants import MAX_CONTOURS
from gpuvoltex.core.structures import Structure
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.dicom.headers import Header, decimals
from gpuvoltex.io.dicom.references import UNTIL_CONTOURS, is_drawn_on, structure_names
from gpuvoltex.io.masks.alignment import geometry, outside
from gpuvoltex.io.masks.named import Choose

_CONTOUR_DATA = b"\x06\x30\x50\x00"
_OFF_A_SLICE = 0.15
"""How far, in voxels, rounding may move a contour from its slice."""
_MOST_CROSSINGS = 2**24
Points = NDArray[np.float64]
"""(n, 3) places in the image's indices."""


def structures_in(file: Path, image: Volume, resample: bool, choose: Choose) -> list[Structure]:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _check_count(data)
    header = Header(file, UNTIL_CONTOURS)
    is_own, names = is_drawn_on(header, image), structure_names(header)
    dataset = pydicom.dcmread(file, force=True)
    if not names or not _is_whole(dataset):
        raise ValueError("it is an RTSTRUCT that is truncated or has no contours")
    contours = defaultdict[int, list[Any]](list)
    for roi in dataset.ROIContourSequence:
        contours[int(roi.ReferencedROINumber)] += roi.get("ContourSequence") or ()
    to_image = np.linalg.inv(image.forms[0])
    polygons = {number: _polygons(contours[number], to_image) for number in choose(names)}
    found = []
    for number, own in polygons.items():
        try:
            found.append(_filled(number, names[number], own, image, is_own, resample))
        except ValueError as error:
            found.append(Structure(number, names[number], refusal=f"{error}. {_both(own, image)}"))
    return found


def _check_count(data: Any) -> None:
    """By their tags alone, which is far quicker than parsing them."""
    at = 0
    for _ in range(MAX_CONTOURS + 1):
        if not (at := data.find(_CONTOUR_DATA, at) + 1):
            return
    raise ValueError(f"it has more contours than the limit of {MAX_CONTOURS:,}")


def _is_whole(dataset: Any) -> bool:
    """pydicom reads as much of a sequence as there is."""
    contours = dataset.get_item("ROIContourSequence")
    return contours is not None and (
        not contours.is_raw or len(contours.value or b"") == contours.length
    )


def _polygons(contours: Sequence[Any], to_image: Any) -> list[Points]:
    found = []
    for contour in contours:
        if str(contour.get("ContourGeometricType", "CLOSED")).startswith("CLOSED"):
            stored = contour.get_item("ContourData").value
            points = np.reshape(decimals(stored or b"") or [], (-1, 3))
            if not np.isfinite(points).all():
                raise ValueError("a contour has points that are not numbers")
            found += [points @ to_image[:3, :3].T + to_image[:3, 3]] * (len(points) > 2)
    return found


def _both(polygons: Sequence[Points], image: Volume) -> str:
    affine = image.forms[0]
    points = np.concatenate(polygons) @ affine[:3, :3].T + affine[:3, 3]
    low, high = (end.round(2).tolist() for end in (points.min(axis=0), points.max(axis=0)))
    return f"Image: {geometry(image.array.shape, affine)}. Contours: from {low} to {high} mm"


def _filled(
    number: int,
    name: str,
    polygons: Sequence[Points],
    image: Volume,
    is_own: bool | None,
    resample: bool,
) -> Structure:
    if not polygons:
        return Structure(number, name)
    thickness = np.max([np.ptp(points, axis=0) for points in polygons], axis=0)
    axis, shape = int(thickness.argmin()), image.array.shape
    if thickness[axis] > 2 * _OFF_A_SLICE:
        raise ValueError("its contours do not lie parallel to the image's slices")
    others = [other for other in range(3) if other != axis]
    heights = np.array([points[:, axis].mean() for points in polygons])
    slices = _slices_of(heights, is_own, resample)
    areas = np.array([_area(points[:, others]) for points in polygons])
    beyond = (heights < -0.5) | (heights > shape[axis] - 0.5)
    if beyond.any():
        raise ValueError(outside(areas[beyond].sum() / (areas.sum() or 1)))

    slices = {z: own for z, own in slices.items() if 0 <= z < shape[axis]}
    corners = np.concatenate(polygons)[:, others]
    sides = np.take(shape, others)
    low, high = np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0)) + 1
    start, stop = low.clip(0, sides).astype(int), high.clip(0, sides).astype(int)
    is_cut = (low < 0).any() or (high > sides).any()
    if is_cut and (stop <= start).any():
        raise ValueError(outside(1))
    if not slices or (stop <= start).any():
        return Structure(number, name)
    first = min(slices)
    mask = np.zeros((max(slices) + 1 - first, *(stop - start)), bool)
    for z, own in slices.items():
        mask[z - first] = _even_odd([polygons[n][:, others] - start for n in own], mask.shape[1:])
    caution = (
        "its contours reach past the edge of the slices, and were cut there" if is_cut else None
    )
    return Structure.at(
        number, name, np.insert(start, axis, first).tolist(), np.moveaxis(mask, 0, axis), caution
    )


def _slices_of(
    heights: NDArray[np.float64], is_own: bool | None, resample: bool
) -> dict[int, NDArray[np.intp]]:
    """Which contours fill each slice."""
    order = np.argsort(heights)
    planes = np.split(order, np.flatnonzero(np.diff(heights[order]) > 0.02) + 1)
    levels = np.array([heights[plane].mean() for plane in planes])
    step = np.diff(levels).min() if len(levels) > 1 else 1
    skips_slices = not is_own and step > 1.5 and (is_own is False or len(levels) > 2)
    if abs(heights - np.rint(heights)).max() <= _OFF_A_SLICE and not skips_slices:
        return {int(z): np.flatnonzero(np.rint(heights) == z) for z in np.unique(np.rint(heights))}
    if not resample:
        raise ValueError(
            "its contours were drawn on other slices than the image's; if they do show the same"
            " space, set resample_mask"
        )
    reached = np.arange(np.ceil(levels[0] - step / 2), levels[-1] + step / 2)
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, reached)
    pairs = zip(reached.astype(int).tolist(), nearest.tolist(), strict=True)
    return {z: planes[n] for z, n in pairs if abs(z - levels[n]) <= step / 2 + 0.02}


def _area(points: Points) -> float:
    y, x = points.T
    return float(abs(y @ np.roll(x, 1) - x @ np.roll(y, 1))) / 2


def _even_odd(polygons: Sequence[Points], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Each edge flips the rest of every row that it crosses."""
    y, x = np.concatenate(polygons).T
    next_y, next_x = np.concatenate([np.roll(points, -1, axis=0) for points in polygons]).T
    firsts, stops = np.ceil(np.sort([y, next_y], axis=0)).clip(0, shape[0]).astype(np.intp)
    if (counts := stops - firsts).sum() > _MOST_CROSSINGS:
        raise ValueError(f"its contours cross one slice's rows over {_MOST_CROSSINGS:,} times")
    edge = np.repeat(np.arange(len(y)), counts)
    rows = np.arange(len(edge)) + (firsts - counts.cumsum() + counts)[edge]
    crossings = x[edge] + (rows - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
    cells = rows * (shape[1] + 1) + np.ceil(crossings).clip(0, shape[1]).astype(np.intp)
    flips = np.bincount(cells, minlength=shape[0] * (shape[1] + 1)).astype(np.uint8) & 1
    return np.logical_xor.accumulate(flips.view(bool).reshape(shape[0], -1)[:, :-1], axis=1)
