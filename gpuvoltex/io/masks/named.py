"""Masks that name their regions and come as volumes: Slicer's .seg.nrrd, and a folder of files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from gpuvoltex.core.boxes import as_labels, bounding_box
from gpuvoltex.core.structures import Structure
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.formats import files_in, header_beside, named_format, stem_of
from gpuvoltex.io.masks.alignment import Placed, placed_volume, within

Choose = Callable[[Mapping[int, str]], list[int]]
"""From all the structures' names by number, to the numbers of those that are wanted."""
Load = Callable[..., Volume]


def structure_of(
    number: int, name: str, image: Volume, place: Callable[[int], Placed]
) -> Structure:
    """One that cannot be placed keeps its reason, so that the others still get their rows."""
    try:
        corner, mask, _ = within(place(number), image.array.shape)
    except ValueError as error:
        return Structure(number, name, refusal=getattr(error, "cause", str(error)))
    return Structure.at(number, name, corner, mask) if mask.size else Structure(number, name)


def slicer_segments(path: Path) -> list[dict[str, Any]]:
    """What a .seg.nrrd says of each; none for any other file."""
    if named_format(path) != "nrrd":
        return []
    from gpuvoltex.io.formats.nrrd import header_of

    header, _ = header_of(path)
    return [
        # Before Slicer 4.11, each segment had a layer of its own and no value.
        {
            "name": header.get(f"Segment{n}_Name", header[f"Segment{n}_ID"]),
            "layer": int(header.get(f"Segment{n}_Layer", n if header["dimension"] > 3 else 0)),
            "value": int(
                header.get(f"Segment{n}_LabelValue", 1 if header["dimension"] > 3 else n + 1)
            ),
        }
        for n in takewhile(lambda n: f"Segment{n}_ID" in header, count())
    ]


def structures_of_slicer(
    path: Path, image: Volume, resample: bool, choose: Choose, load: Load
) -> list[Structure]:
    """They go by their values if those differ, and else by their places from 1."""
    found = slicer_segments(path)
    segments = {segment["value"]: segment for segment in found}
    segments = segments if len(segments) == len(found) else dict(enumerate(found, 1))
    layer = lru_cache(1)(lambda number: load(path, channel=number))

    def place(number: int) -> Placed:
        own = layer(segments[number]["layer"])
        return placed_volume(
            replace(own, array=own.array == segments[number]["value"]), image, resample
        )

    names = {number: segment["name"] for number, segment in segments.items()}
    layer(0)  # A damaged file is the fault of no one segment.
    return [structure_of(number, names[number], image, place) for number in choose(names)]


def volume_files_in(folder: Path) -> list[Path]:
    kinds = "nifti", "nrrd", "metaimage"
    return [
        file for file in files_in(folder) if named_format(file) in kinds and not header_beside(file)
    ]


def structures_of_folder(
    folder: Path, image: Volume, resample: bool, choose: Choose, load: Load
) -> list[Structure]:
    """Each file is one, numbered from 1 in the order of their names."""
    files = dict(enumerate(volume_files_in(folder), 1))

    def place(number: int) -> Placed:
        mask = load(files[number])
        labels = as_labels(mask.array, mask.array.shape)
        if (box := bounding_box(labels)) and (
            (inside := labels[box][labels[box] != 0]) != inside[0]
        ).any():
            raise ValueError(f"{files[number].name} has several labels, so it is not one structure")
        return placed_volume(mask, image, resample)

    names = {number: stem_of(file) for number, file in files.items()}
    return [structure_of(number, names[number], image, place) for number in choose(names)]
