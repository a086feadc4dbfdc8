"""NRRD, through pynrrd."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from gpuvoltex.core.memory import check_fits
from gpuvoltex.core.orientation import Affine, affine_from
from gpuvoltex.io.stored import Stored, in_millimetres

_TO_LPS = {
    **dict.fromkeys(["right-anterior-superior", "ras"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las"], (1, -1, 1)),
}


@contextmanager
def open_stored(path: Path, _dataset: None) -> Iterator[Stored]:
    header = nrrd.read_header(str(path))
    sizes = [int(size) for size in header["sizes"]]
    if "Segment0_ID" in header and len(sizes) > 3:
        raise ValueError(
            "it is a layered .seg.nrrd, whose segments may overlap; in 3D Slicer's Segmentations"
            " module, export it as a labelmap"
        )
    check_fits(sizes, 1)
    spatial = _spatial_axes(header, len(sizes))
    letters = iter("xyz")
    kinds = header.get("kinds", [""] * len(sizes))
    axes = "".join(
        next(letters, "?") if is_spatial else "t" if kind == "time" else "?"
        for is_spatial, kind in zip(spatial, kinds, strict=True)
    )
    millimetres = in_millimetres(header.get("space units", header.get("units", [""]))[-1], 1.0)
    steps = header.get("spacings", np.full(len(sizes), np.nan))
    if "space directions" in header:
        steps = np.linalg.norm(header["space directions"], axis=1)
    spacing = (*abs(steps[spatial]) * millimetres, np.nan)[2::-1]
    data, _ = nrrd.read(str(path), index_order="C")
    yield Stored(data, axes[::-1], _affine(header, spatial, millimetres), spacing)


def _spatial_axes(header: dict[str, Any], count: int) -> list[bool]:
    if "space directions" in header:
        return [not np.isnan(step).any() for step in header["space directions"]]
    return [
        kind in ("domain", "space", "???", "none")
        for kind in header.get("kinds", ["domain"] * count)
    ]


def _affine(header: dict[str, Any], spatial: list[bool], millimetres: float) -> Affine | None:
    if "space directions" not in header:
        return None
    steps = header["space directions"][spatial][::-1]
    if steps.shape != (3, 3):
        return None
    scale = np.multiply(_TO_LPS.get(header.get("space", "").lower(), 1), millimetres)
    return affine_from(steps * scale, header.get("space origin", np.zeros(3)) * scale)
