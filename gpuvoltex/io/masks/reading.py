"""From the path of a mask of any kind to the image's `mask`, and its structures."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.structures import Structure, as_mask, numbers_chosen, wanted_in
from gpuvoltex.core.volume import Structures, Volume
from gpuvoltex.io.formats import files_in, format_of, stem_of
from gpuvoltex.io.masks import named
from gpuvoltex.io.masks.alignment import aligned
from gpuvoltex.io.masks.plausibility import require_labels

_DICOM_READERS = {"RTSTRUCT": "rtstruct", "SEG": "segmentation"}


def with_mask(
    image: Volume, path: Path, mask_label: Any, resample: bool, load: named.Load
) -> Volume:
    """`load` reads a mask's file as a volume."""
    wanted = wanted_in(mask_label)
    found = _structures(path, image, resample, partial(numbers_chosen, wanted=wanted), load)
    if found is not None:
        mask = as_mask(found, image.array.shape)
        return replace(image, mask=mask, mask_label=mask_label, structures=Structures(found, mask))
    labels = load(path)
    if _same(labels.array, image.array):
        raise ValueError("the mask equals the image; give the file of the segmentation")
    mask = aligned(labels, image, resample, [n for n in wanted if not isinstance(n, str)])
    require_labels(mask, image.array)
    return replace(image, mask=mask, mask_label=mask_label)


def _structures(
    path: Path, image: Volume, resample: bool, choose: named.Choose, load: named.Load
) -> list[Structure] | None:
    """None if the mask is a plain volume of labels."""
    if format_of(path) == "dicom":
        from gpuvoltex.io.dicom.frames import THROUGH_COLUMNS
        from gpuvoltex.io.dicom.headers import Header

        files = (
            [file for file in files_in(path) if format_of(file) == "dicom"]
            if path.is_dir()
            else [path]
        )
        kinds = {file: Header(file, THROUGH_COLUMNS).text("Modality") for file in files}
        masks = [file for file in files if kinds[file] in _DICOM_READERS]
        if len(masks) > 1:
            raise ValueError(f"it holds several masks; give one, such as {masks[0].name}")
        for file in masks:
            reader = import_module(f"gpuvoltex.io.masks.{_DICOM_READERS[kinds[file]]}")
            return reader.structures_in(file, image, resample, choose)
    elif path.is_dir() and format_of(path) != "zarr" and named.volume_files_in(path):
        return named.structures_of_folder(path, image, resample, choose, load)
    elif named.slicer_segments(path):
        return named.structures_of_slicer(path, image, resample, choose, load)
    return None


def names_in(path: Path) -> list[str]:
    """Those of a mask's structures, from headers alone; none if it has none, or cannot be read."""
    with suppress(Exception):  # Reading it will say what is wrong.
        if format_of(path) == "dicom":
            from gpuvoltex.io.dicom.headers import Header
            from gpuvoltex.io.dicom.references import UNTIL_CONTOURS, structure_names

            header = Header(path, UNTIL_CONTOURS)
            return list(
                structure_names(
                    Header(path) if header.get("Modality") == "SEG" else header
                ).values()
            )
        if path.is_dir():
            return list(map(stem_of, named.volume_files_in(path)))
        return [segment["name"] for segment in named.slicer_segments(path)]
    return []


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and all(
        np.array_equal(first[z], second[z], equal_nan=True)
        for span in sweep(first, second)
        for z in range(span.start, span.stop)
    )
