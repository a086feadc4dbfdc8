"""DICOM segmentations (SEG): binary, fractional and label maps, perhaps without empty frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.boxes import bounding_box, label_boxes
from gpuvoltex.core.memory import check_fits
from gpuvoltex.core.orientation import affine_from
from gpuvoltex.core.structures import Structure
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.dicom.frames import THROUGH_COLUMNS, Frame, count_frames, frames_in
from gpuvoltex.io.dicom.geometry import cosines_of, pixel_size_of, position_of
from gpuvoltex.io.dicom.headers import Header
from gpuvoltex.io.dicom.pixels import PixelReader
from gpuvoltex.io.dicom.references import is_drawn_on, structure_names
from gpuvoltex.io.masks.alignment import placed
from gpuvoltex.io.masks.named import Choose, structure_of

_OFF_A_SLICE = 0.15
Part = tuple[tuple[int, ...], NDArray[np.bool_]]
"""A segment's pixels in one frame, and the (z, y, x) at which they start."""


def structures_in(file: Path, image: Volume, resample: bool, choose: Choose) -> list[Structure]:
    count_frames(Header(file, THROUGH_COLUMNS))
    header = Header(file)
    is_own, frames = is_drawn_on(header, image), frames_in(header)
    if not (names := structure_names(header)):
        raise ValueError("it is a DICOM SEG that describes no segment")
    chosen, (affine, corners) = choose(names), _grid_of(frames, image, is_own)
    parts = defaultdict(list)
    for number, part in _parts_of(frames, corners, set(chosen)):
        parts[number].append(part)

    def place(number: int) -> Any:
        corner, mask = _joined(parts.pop(number))
        own = affine.copy()
        own[:3, 3] += affine[:3, :3] @ corner
        return placed(mask, [own], image, resample, is_whole=False)

    return [
        structure_of(n, names[n], image, place) if n in parts else Structure(n, names[n])
        for n in chosen
    ]


def _grid_of(frames: Sequence[Frame], image: Volume, is_own: bool | None) -> tuple[Any, Any]:
    """An affine, and each frame's corner by it. The frames need not tell the slices' spacing."""
    pixel = pixel_size_of(frames)
    cosines = cosines_of(frames)
    positions = [*map(position_of, frames)]
    if pixel is None or cosines is None or not all(positions):
        raise ValueError("its frames do not say where they lie")
    normal, places = np.cross(cosines[:3], cosines[3:]), np.array(positions, float)
    steps = image.forms[0][:3, :3].T
    of_image = steps[abs(steps @ normal).argmax()]
    gaps = np.diff(np.unique((places @ normal).round(3)))
    find = frames[0].find
    stated = find("PixelMeasuresSequence", "SpacingBetweenSlices")
    sizes = [abs(float(stated))] if stated else gaps[gaps > 0.01].tolist()
    if not sizes and (thickness := find("PixelMeasuresSequence", "SliceThickness")):
        sizes = [float(thickness)]
    own = normal * min(sizes, default=1)
    thickness = float(stated or find("PixelMeasuresSequence", "SliceThickness") or 0)
    is_coarser = not is_own and min(thickness, min(sizes, default=0)) > 1.5 * abs(of_image @ normal)
    for across in [own] if is_coarser else [of_image, own]:
        affine = affine_from([across, cosines[3:] * pixel[0], cosines[:3] * pixel[1]], places[0])
        corners = np.linalg.solve(affine[:3, :3], (places - places[0]).T).T
        if abs(corners - np.rint(corners)).max() <= _OFF_A_SLICE:
            return affine, np.rint(corners).astype(int)
    raise ValueError("its frames do not lie on one even grid")


def _parts_of(
    frames: Sequence[Frame], corners: Any, wanted: set[int]
) -> Iterator[tuple[int, Part]]:
    """A fractional segment holds the pixels that are at least half in it."""
    header, reader = frames[0].header, PixelReader()
    is_label_map = header.get("SegmentationType") == "LABELMAP"
    is_fractional = header.get("SegmentationType") == "FRACTIONAL"
    least = (header.get("MaximumFractionalValue") or 255) / 2 if is_fractional else 1
    for frame, corner in zip(frames, corners, strict=True):
        if is_label_map:
            labels = reader.stored(frame)[None]
            masks = ((n, labels == n) for n in wanted.intersection(label_boxes(labels)[0].tolist()))
        elif (
            number := frame.find("SegmentIdentificationSequence", "ReferencedSegmentNumber")
        ) in wanted:
            masks = ((n, reader.stored(frame)[None] >= least) for n in [number])
        elif number is None:
            raise ValueError(f"its frame {frame.index + 1} names no segment")
        else:
            continue
        for own, mask in masks:
            if box := bounding_box(mask):
                yield own, (tuple(corner + [span.start for span in box]), mask[box].copy())


def _joined(parts: Sequence[Part]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    starts = np.array([corner for corner, _ in parts])
    stops, first = starts + [mask.shape for _, mask in parts], starts.min(axis=0)
    check_fits((stops.max(axis=0) - first).tolist(), 1)
    whole = np.zeros(stops.max(axis=0) - first, bool)
    for start, stop, (_, mask) in zip(starts - first, stops - first, parts, strict=True):
        whole[*map(slice, start, stop)] |= mask
    return first, whole
