"""DICOM series and multi-frame files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuvoltex.io.dicom.frames import (
    THROUGH_COLUMNS,
    count_frames,
    frames_in,
    one_series,
    series_of,
)
from gpuvoltex.io.dicom.geometry import arrange
from gpuvoltex.io.dicom.headers import Header
from gpuvoltex.io.dicom.values import Values
from gpuvoltex.io.formats import files_below, files_in, format_of
from gpuvoltex.io.stored import Frames, Request, Stored


@contextmanager
def open_stored(path: Path, request: Request) -> Iterator[Stored]:
    if not path.is_dir():
        count_frames(Header(path, THROUGH_COLUMNS))  # Before the frames' descriptions are read.
    headers = one_series(_files(path, request), request.dataset)
    header, frames = headers[0], [frame for header in headers for frame in frames_in(header)]
    if "MOSAIC" in header.words("ImageType"):
        raise ValueError("it is a Siemens mosaic; convert it to NIfTI with dcm2niix")
    grid, forms, spacing = arrange(frames)
    values = Values(frames, request.convert)
    grid = grid[0] if values.channels else grid
    shape = header.get("Rows"), header.get("Columns"), *values.channels
    data = Frames(
        grid.shape, shape, values.dtype, lambda n: values.of(int(grid.flat[n])), not header.pixels
    )
    series = series_of(header)._replace(unit=values.unit, is_converted=values.is_converted)
    yield Stored(data, "tzyxc" if values.channels else "ctzyx", forms, spacing, series=series)


def _files(path: Path, request: Request) -> list[Path]:
    """A series that is named by its UID may lie anywhere below the folder."""
    if not path.is_dir():
        return [path]
    if request.files:
        return [path / name for name in request.files]
    files = files_below(path) if request.dataset else files_in(path)
    return [file for file in files if format_of(file) == "dicom"]
