"""MRC, of electron microscopy, through mrcfile."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from gpuvoltex.io.stored import Request, Stored
from gpuvoltex.io.units import in_millimetres

_IMOD_STAMP, _IMOD_STAMP_AT = 1146047817, 38


@contextmanager
def open_stored(path: Path, _request: Request) -> Iterator[Stored]:
    with mrcfile.mmap(path, permissive=True) as file:  # Many writers leave out the format's stamps.
        header, data = file.header, file.data
        if data is None:
            raise ValueError("it is truncated, or its voxels are of a type that is not known")
        if data.dtype == np.int8 and _has_unsigned_bytes(header):
            data = data.view(np.uint8)
        # The header says which axis of the cell runs along columns, rows and sections.
        order = [int(header[axis]) for axis in ("maps", "mapr", "mapc")]
        letters = "".join(" xyz"[axis] for axis in order) if sorted(order) == [1, 2, 3] else "zyx"
        with np.errstate(all="ignore"):
            spacing = tuple(float(file.voxel_size[axis]) * in_millimetres("Å") for axis in "zyx")
        yield Stored(data, f"t{letters}"[-data.ndim :], spacing=spacing)


def _has_unsigned_bytes(header: Any) -> bool:
    """The standard's bytes are signed. IMOD and ITK also write unsigned ones under that mode."""
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype)[_IMOD_STAMP_AT:][:2]
    return not flags & 1 if stamp == _IMOD_STAMP else bool(header.dmax > 127)
