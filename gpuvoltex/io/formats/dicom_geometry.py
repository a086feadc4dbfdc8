"""Putting DICOM frames in order by position, and refusing what is not one even grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.orientation import Affine, affine_from

_SAME = 1e-3
"""Cosines, or millimetres, that differ by no more than a header's rounding."""
_UNEVEN = 0.1
"""The share by which a step between slices may differ from the usual one."""


@dataclass(frozen=True)
class Frame:
    file: Path
    header: Any
    index: int

    def find(self, group: str, keyword: str) -> Any:
        """An attribute from the frame's own functional group, the shared one, or the header."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or ()
        shared = self.header.get("SharedFunctionalGroupsSequence") or ()
        for groups in (*(own[self.index : self.index + 1]), *shared):
            for item in groups.get(group) or ():
                if item.get(keyword) is not None:
                    return item.get(keyword)
        return self.header.get(keyword)


def arrange(frames: list[Frame]) -> tuple[list[list[Frame]], Affine | None, tuple[float, ...]]:
    """The frames by time and then by position, their affine if they have one, and their spacing."""
    _common(((f.header.Rows, f.header.Columns) for f in frames), "sizes")
    pixel = _common(
        (f.find("PixelMeasuresSequence", "PixelSpacing") for f in frames), "pixel sizes"
    )
    cosines = _common(
        (f.find("PlaneOrientationSequence", "ImageOrientationPatient") for f in frames),
        "orientations",
    )
    frames = sorted(
        frames, key=lambda frame: (frame.header.get("InstanceNumber") or 0, frame.index)
    )
    between = frames[0].find("PixelMeasuresSequence", "SpacingBetweenSlices")
    thickness = abs(
        float(between or frames[0].find("PixelMeasuresSequence", "SliceThickness") or "nan")
    )
    corners = [frame.find("PlanePositionSequence", "ImagePositionPatient") for frame in frames]
    unplaced = [frames], None, (thickness, *(pixel if pixel is not None else (np.nan, np.nan)))
    if pixel is None or cosines is None or not all(corners):
        return unplaced

    normal = np.cross(cosines[:3], cosines[3:])
    positions = np.array(corners, float)
    if offsets := frames[0].header.get("GridFrameOffsetVector"):  # A dose grid.
        heights = np.atleast_1d(np.array(offsets, float))
        positions += np.outer([heights[frame.index] - heights[0] for frame in frames], normal)
    elif frames[-1].index and "PerFrameFunctionalGroupsSequence" not in frames[0].header:
        positions += np.outer([frame.index for frame in frames], normal) * np.nan_to_num(thickness)

    grid = _by_time_and_height(positions @ normal)
    first, last = positions[grid[0, 0]], positions[grid[0, -1]]
    count = grid.shape[1]
    across = (last - first) / (count - 1) if count > 1 else normal * np.nan_to_num(thickness, nan=1)
    affine = affine_from([across, cosines[3:] * pixel[0], cosines[:3] * pixel[1]], first)
    return [[frames[n] for n in moment] for moment in grid], affine, unplaced[2]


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
