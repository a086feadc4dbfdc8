"""Putting DICOM frames in order by time and position, and refusing what is not one even grid."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom.tag import Tag

from gpuvoltex.core.orientation import Affine, affine_from
from gpuvoltex.io.dicom.frames import Frame
from gpuvoltex.io.dicom.headers import Header

_SAME = 1e-3
"""Cosines, or millimetres, that differ by no more than a header's rounding."""
_UNEVEN = 0.1
"""The share by which a step between slices may differ from the usual one."""
_OFF_THE_GRID = 0.1, 0.25, 0.25
"""How far a slice may lie from its place on an even grid, in voxels along z, y and x."""
_CLIPS = "US", "IVUS", "XA", "RF", "ES"
_FRAME_TIMES = {Tag("FrameTime"), Tag("FrameTimeVector")}
_NUCLEAR_TIMES = "RRIntervalVector", "PhaseVector", "TimeSlotVector", "TimeSliceVector"
_NUCLEAR_CHANNELS = "EnergyWindowVector", "DetectorVector"
_CENTIMETRES = 3


class Arrangement(NamedTuple):
    frames: NDArray[np.intp]
    """(channel, time, z): each one's place among those given."""
    forms: tuple[Affine, ...]
    """The true affine, if any, and after it those that other tools make of a tilted grid."""
    spacing: tuple[float, ...]


def arrange(frames: Sequence[Frame]) -> Arrangement:
    first = frames[0]
    _common(((f.header.get("Rows"), f.header.get("Columns")) for f in frames), "sizes")
    if first.header.get("TotalPixelMatrixColumns") and len(frames) > 1:
        raise ValueError(
            "its frames are the tiles of a slide, and not slices; export a region as TIFF"
        )
    pixel, cosines = pixel_size_of(frames), cosines_of(frames)
    between = first.find("PixelMeasuresSequence", "SpacingBetweenSlices")
    thickness = float(between or first.find("PixelMeasuresSequence", "SliceThickness") or "nan")
    spacing = abs(thickness), *(pixel if pixel is not None else (np.nan, np.nan))
    order = np.array(sorted(range(len(frames)), key=lambda n: _moment_of(frames[n])))
    nuclear = (
        _nuclear_grid(first.header)
        if first.header.get("Modality") == "NM" and first.header is frames[-1].header
        else None
    )
    corners = [position_of(frame) for frame in frames]
    if nuclear is None and _is_a_clip(frames, corners):
        return Arrangement(order[None, :, None], (), (np.nan, *spacing[1:]))
    if pixel is None or cosines is None or not all(corners):
        return Arrangement(order[None, None] if nuclear is None else nuclear, (), spacing)

    normal, positions = np.cross(cosines[:3], cosines[3:]), np.array(corners, float)
    if nuclear is not None:  # The standard lets a negative spacing reverse these slices.
        grid = nuclear
        positions[grid] += np.outer(np.arange(grid.shape[2]), normal) * np.nan_to_num(thickness)
    else:
        positions += np.outer(_heights_within_files(frames, abs(thickness)), normal)
        grid = order[_by_time_and_height(positions[order] @ normal)][None]
    origin, count = positions[grid[0, 0, 0]], grid.shape[2]
    across = normal * np.nan_to_num(abs(thickness), nan=1)
    across = (positions[grid[0, 0, -1]] - origin) / (count - 1) if count > 1 else across
    affine = affine_from([across, cosines[3:] * pixel[0], cosines[:3] * pixel[1]], origin)
    if not across.any():
        return Arrangement(grid, (), spacing)
    _require_even(positions[grid], affine)
    return Arrangement(grid, (affine, *_squared(affine, count)), spacing)


def pixel_size_of(frames: Sequence[Frame]) -> Any:
    """Between rows and between columns."""
    return _common(
        (
            frame.find("PixelMeasuresSequence", "PixelSpacing")
            or frame.find("FramePixelDataPropertiesSequence", "ImagerPixelSpacing")
            or _ultrasound_pixel(frame.header)
            for frame in frames
        ),
        "pixel sizes",
    )


def cosines_of(frames: Sequence[Frame]) -> Any:
    group, keyword = "PlaneOrientationSequence", "ImageOrientationPatient"
    return _common(
        (f.find(group, keyword) or _of_detector(f, keyword) for f in frames), "orientations"
    )


def position_of(frame: Frame) -> Any:
    keyword = "ImagePositionPatient"
    return frame.find("PlanePositionSequence", keyword) or _of_detector(frame, keyword)


def _of_detector(frame: Frame, keyword: str) -> Any:
    detectors = frame.header.get("DetectorInformationSequence")
    return detectors[0].get(keyword) if detectors else None


def _ultrasound_pixel(header: Header) -> tuple[float, float] | None:
    """That of the regions which show space along both axes, if they agree."""
    sizes = {
        (10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX))
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection")
        == region.get("PhysicalUnitsYDirection")
        == _CENTIMETRES
    }
    return sizes.pop() if len(sizes) == 1 else None


def _moment_of(frame: Frame) -> tuple[float, ...]:
    """What puts frames that have one position in order."""
    moment = frame.find("FrameContentSequence", "TemporalPositionIndex")
    moment = moment or frame.header.get("TemporalPositionIdentifier") or 0
    return (
        moment,
        int((frame.header.raw("InstanceNumber") and frame.header.get("InstanceNumber")) or 0),
        frame.index,
    )


def _is_a_clip(frames: Sequence[Frame], corners: Sequence[Any]) -> bool:
    header = frames[0].header
    if all(corners) and (frames[0].groups or not frames[-1].index):
        return False  # Each frame has a position of its own.
    is_timed = not _FRAME_TIMES.isdisjoint(header.words("FrameIncrementPointer"))
    return is_timed or header.get("Modality") in _CLIPS


def _nuclear_grid(header: Header) -> NDArray[np.intp] | None:
    """The frames of a nuclear medicine file, by the vectors that number them."""
    if header.get("AngularViewVector"):
        raise ValueError("its frames are projections at many angles; give the reconstructed series")
    count, indices = int(header.get("NumberOfFrames") or 1), []
    for keywords in _NUCLEAR_CHANNELS, _NUCLEAR_TIMES, ("SliceVector",):
        vectors = [header.words(keyword) or [1] * count for keyword in keywords]
        indices.append(np.unique(vectors, axis=1, return_inverse=True)[1].ravel())
    grid = np.full([index.max() + 1 for index in indices], -1)
    if grid.size == 1:
        return None if header.get("SpacingBetweenSlices") is None else np.arange(count)[None, None]
    grid[*indices] = np.arange(count)
    if grid.size != count or (grid < 0).any():
        raise ValueError("its frames do not fill a grid of slices, times and energy windows")
    return grid


def _heights_within_files(frames: Sequence[Frame], thickness: float) -> NDArray[np.float64]:
    """Of frames that share their file's one position."""
    indices = np.array([frame.index for frame in frames])
    if offsets := frames[0].header.words("GridFrameOffsetVector"):  # A dose grid.
        return np.array(offsets, float)[indices] - offsets[0]
    has_own = frames[0].header.raw("PerFrameFunctionalGroupsSequence")
    return indices * (0.0 if has_own else np.nan_to_num(thickness))


def _require_even(positions: NDArray[np.float64], affine: Affine) -> None:
    """Small errors in each step may add up, and a slice may be shifted within its plane."""
    steps = affine[:3, :3]
    errors = positions - affine[:3, 3] - np.outer(np.arange(positions.shape[2]), steps[:, 0])
    excess = abs(errors @ np.linalg.inv(steps).T) / _OFF_THE_GRID
    if excess.max() > 1:
        *worst, axis = np.unravel_index(excess.argmax(), excess.shape)
        fault = "the slices are shifted sideways" if axis else "the steps between the slices drift"
        raise ValueError(
            f"{fault}: slice {worst[2]} lies {np.linalg.norm(errors[*worst]):.3g} mm from its place"
            " on an even grid, so they are not one volume"
        )


def _squared(affine: Affine, count: int) -> list[Affine]:
    """The grids with right angles that tools such as ITK put in the place of a tilted one."""
    across, down, along = affine[:3, :3].T
    normal = np.cross(along, down) / np.linalg.norm(np.cross(along, down))
    normal *= np.sign(normal @ across)
    if np.linalg.norm(across - normal * (normal @ across)) * count < _SAME * 10:
        return []
    return [
        affine_from([normal * size, down, along], affine[:3, 3] + kept * (across - normal * size))
        for kept in (0, count - 1)  # The slice that stays where it is.
        for size in (np.linalg.norm(across), normal @ across)
    ]


def _common(values: Iterable[Any], what: str) -> Any:
    """The value that every frame has, or None if one of them lacks it."""
    listed = list(values)
    if not all(listed):
        return None
    table = np.array(listed, float)
    other = table[abs(table - table[0]).max(axis=1).argmax()]
    if abs(other - table[0]).max() > _SAME:
        raise ValueError(
            f"its slices have mixed {what}, {table[0].tolist()} and {other.tolist()}, so they are"
            " not one volume"
        )
    return table[0]


def _by_time_and_height(heights: Any) -> Any:
    order = np.argsort(heights, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME) + 1)
    if len({len(place) for place in places}) > 1:
        crowded = max(places, key=len)
        raise ValueError(
            f"it has {len(crowded)} slices at {heights[crowded[0]]:g} mm, but fewer elsewhere"
        )
    grid = np.sort(places, axis=1).T
    levels = heights[grid[0]]
    steps = np.diff(levels)
    if steps.size and steps.max() > steps.min() * (1 + _UNEVEN):
        gap = int(steps.argmax())
        raise ValueError(
            f"a slice is missing, or the steps are uneven: there is a gap of {steps[gap]:g} mm from"
            f" {levels[gap]:g} to {levels[gap + 1]:g} mm, where others are {steps.min():g} mm"
        )
    return grid
