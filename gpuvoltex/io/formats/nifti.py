"""NIfTI-1 and NIfTI-2, through nibabel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy

from gpuvoltex.io.stored import Stored, in_millimetres

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_BEST_DEFLATE_RATIO = 1032


@contextmanager
def open_stored(path: Path, _dataset: None) -> Iterator[Stored]:
    image: Any = nibabel.load(path)
    header, proxy = image.header, image.dataobj
    data_file = Path(image.file_map["image"].filename)
    compressed = data_file.suffix.lower() == ".gz"
    promised = proxy.offset + math.prod(proxy.shape) * proxy.dtype.itemsize
    if promised > data_file.stat().st_size * (_BEST_DEFLATE_RATIO if compressed else 1):
        raise ValueError(f"it is truncated: its header promises {promised:,} bytes")

    affine = None
    millimetres = 1.0
    if isinstance(header, nibabel.Nifti1Header):
        millimetres = in_millimetres(header.get_xyzt_units()[0], 1.0)
        if header["sform_code"] or header["qform_code"]:
            affine = (RAS_TO_LPS @ image.affine)[:, [2, 1, 0, 3]]
            affine[:3] *= millimetres
    spacing = tuple(float(size) * millimetres for size in header["pixdim"][3:0:-1])

    shape, dtype, axes = proxy.shape, proxy.dtype, "xyztc??"[: len(proxy.shape)]
    if dtype.names:  # RGB or RGBA, interleaved.
        shape, dtype, axes = (len(dtype.names), *shape), dtype[0], f"c{axes}"
    with igzip.open(data_file) if compressed else data_file.open("rb") as file:
        layout = shape, dtype, proxy.offset, proxy.slope, proxy.inter
        yield Stored(ArrayProxy(file, layout, mmap=False), axes, affine, spacing)
        while compressed and file.read(2**24):  # gzip checks its checksum only at the end.
            pass
