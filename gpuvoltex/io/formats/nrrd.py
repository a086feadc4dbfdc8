"""NRRD, through pynrrd."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

import nrrd
import numpy as np

from gpuvoltex.core.memory import check_fits
from gpuvoltex.core.orientation import affine_of_axes
from gpuvoltex.io.stored import Request, Stored
from gpuvoltex.io.units import in_millimetres

_TO_LPS = {
    **dict.fromkeys(["right-anterior-superior", "ras", "rast"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las", "last"], (1, -1, 1)),
}
_ASCII = bytes(range(128)).replace(b"%", b"")


@contextmanager
def open_stored(path: Path, _request: Request) -> Iterator[Stored]:
    header, start = header_of(path)
    sizes = [int(size) for size in header["sizes"]]
    check_fits(sizes, 1)
    kinds, is_spatial = header.get("kinds", ["domain"] * len(sizes)), _spatial_axes(header)
    letters = iter("xyz")
    axes = "".join(
        next(letters, "?")
        if spatial
        else "t"
        if kind == "time" or _runs_in_time(header, n)
        else "?"
        for n, (spatial, kind) in enumerate(zip(is_spatial, kinds, strict=True))
    )
    with path.open("rb") as file:
        file.seek(start)
        data = nrrd.read_data(header, file, str(path), index_order="C")
    spatial = np.flatnonzero(is_spatial)[:3]
    if "space directions" not in header:
        units = np.array(_millimetres(header.get("units", [""] * len(sizes))))
        steps = abs(header.get("spacings", np.full(len(sizes), np.nan))) * units
        yield Stored(data, axes[::-1], spacing=(*steps[spatial], np.nan)[2::-1])
        return
    steps = header["space directions"][spatial, :3]
    units = np.resize(_millimetres(header.get("space units", [""])), steps.shape[1])
    signs = _TO_LPS.get(header.get("space", "").lower().removesuffix("-time"), (1, 1, 1))
    scale = np.nan_to_num(units, nan=1) * signs[: len(units)]
    origin = header.get("space origin", np.zeros(3))[: len(units)]
    yield Stored(
        data,
        axes[::-1],
        [affine_of_axes(steps * scale, origin * scale)],
        (*np.linalg.norm(steps * units, axis=1), np.nan)[2::-1],
        is_oriented=steps.shape == (3, 3),
        is_to_scale=not np.isnan(units).any(),
    )


def header_of(path: Path) -> tuple[dict[str, Any], int]:
    """The fields, and where they end. pynrrd drops all but ASCII, which would make µm into m."""
    with path.open("rb") as file:
        lines = [quote_from_bytes(line, _ASCII) for line in takewhile(bytes.strip, file)]
        return {
            key: _unquoted(value) for key, value in nrrd.read_header(lines).items()
        }, file.tell()


def _unquoted(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unquoted, value))
    if not isinstance(value, str):
        return value
    raw = unquote_to_bytes(value)
    return raw.decode("utf-8" if raw.decode(errors="ignore").encode() == raw else "latin-1")


def _millimetres(units: list[str]) -> list[float]:
    """With no unit, medical tools mean millimetres."""
    return [in_millimetres(unit or "mm") for unit in units]


def _runs_in_time(header: dict[str, Any], axis: int) -> bool:
    """In a space of four dimensions, the last is time."""
    step: Any = header["space directions"][axis] if "space directions" in header else ()
    return len(step) == 4 and step[3] > 0 and not step[:3].any()


def _spatial_axes(header: dict[str, Any]) -> list[bool]:
    if "space directions" in header:
        return [bool(np.nan_to_num(step[:3]).any()) for step in header["space directions"]]
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    return [kind in ("domain", "space", "???", "none") for kind in kinds]
