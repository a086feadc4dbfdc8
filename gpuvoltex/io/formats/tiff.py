"""TIFF stacks, plain, ImageJ and OME, through tifffile."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from gpuvoltex.core.memory import check_fits
from gpuvoltex.io.formats import choose
from gpuvoltex.io.stored import Frames, Request, Stored
from gpuvoltex.io.units import in_millimetres

_LETTERS = {"Z": "z", "Y": "y", "X": "x", "T": "t", "C": "c", "S": "c"}


@contextmanager
def open_stored(path: Path, request: Request) -> Iterator[Stored]:
    with tifffile.TiffFile(path) as file:
        all_series = _whole_series(file)
        first = all_series[0]
        one_by_one = all(
            len(s) == 1 and (s.shape, s.dtype) == (first.shape, first.dtype) for s in all_series
        )
        if len(all_series) > 1 and one_by_one and not file.is_ome and request.dataset is None:
            # Each appended page is a series of its own.
            pages = Frames(
                (len(all_series),), first.shape, first.dtype, lambda n: all_series[n].asarray()
            )
            yield Stored(pages, _axes("Z" + first.axes))
            return
        found = {str(n): str(series.shape) for n, series in enumerate(all_series)}
        is_first = file.is_lsm and request.dataset is None  # The others are its thumbnails.
        number = 0 if is_first else int(choose(request.dataset, found, "series"))
        series = all_series[number]
        # tifffile saves an array of 3 or 4 slices as planes of colour.
        axes = "ZYX" if (series.kind, series.axes) == ("shaped", "SYX") else series.axes
        yield Stored(_data(path, series), _axes(axes), spacing=_spacing(file, number))


def _whole_series(file: Any) -> list[Any]:
    """tifffile only logs a damaged file, and gives the pages that it found."""
    file.filehandle.seek(file.pages.next_page_offset)
    chain_ends = file.filehandle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    all_series: list[Any] = file.series
    described = file.is_imagej or file.is_shaped
    if (
        not chain_ends
        or not all_series
        or (described and all_series[0].kind == "generic" and len(file.pages) == 1)
        or any(page is None for series in all_series if file.is_ome for page in series)
    ):
        raise ValueError("it is truncated or damaged: some of its pages are missing")
    return all_series


def _axes(named: str) -> str | None:
    letters = "".join(_LETTERS.get(letter, "?") for letter in named)
    if "z" in letters or "?" not in letters:
        return letters
    return letters.replace("?", "z") if letters.count("?") == 1 else None


def _data(path: Path, series: Any) -> Any:
    if series.dataoffset is not None and not series.is_multifile:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        return np.memmap(path, dtype, "r", series.dataoffset, series.shape)
    frame = series.keyframe.shape
    leading = series.shape[: -len(frame)]
    if series.is_multifile or leading + frame != series.shape or math.prod(leading) != len(series):
        check_fits(series.shape, series.dtype.itemsize)
        return series.asarray()
    return Frames(leading, frame, series.dtype, lambda n: series[n].asarray(maxworkers=1))


def _spacing(file: Any, number: int) -> tuple[float, ...] | None:
    if file.is_ome:
        pixels = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")[number].attrib
        return tuple(
            float(pixels.get(f"PhysicalSize{axis}", "nan"))
            * in_millimetres(pixels.get(f"PhysicalSize{axis}Unit", "um"))
            for axis in "ZYX"
        )
    if file.is_lsm:
        return tuple(file.lsm_metadata[f"VoxelSize{axis}"] * in_millimetres("m") for axis in "ZYX")
    if file.is_imagej:
        described = file.imagej_metadata
        x, y = (1 / per_unit if per_unit else np.nan for per_unit in file.pages.first.resolution)
        unit = described.get("unit")
        return (
            described.get("spacing", 1) * in_millimetres(described.get("zunit", unit)),
            y * in_millimetres(described.get("yunit", unit)),
            x * in_millimetres(unit),
        )
    return None
