"""NIfTI-1, NIfTI-2, Analyze and FreeSurfer's MGH, through nibabel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy

from gpuvoltex.io.stored import Request, Stored
from gpuvoltex.io.units import in_millimetres

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_BEST_DEFLATE_RATIO = 1032
_GEOMETRY = """qform_code quatern_b quatern_c quatern_d qoffset_x qoffset_y qoffset_z sform_code
srow_x srow_y srow_z pixdim xyzt_units""".split()


@contextmanager
def open_stored(path: Path, _request: Request) -> Iterator[Stored]:
    image: Any = nibabel.load(path)
    header, proxy = image.header, image.dataobj
    data_file = Path(image.file_map["image"].filename)
    compressed = data_file.suffix.lower() in (".gz", ".mgz")
    promised = proxy.offset + math.prod(map(int, proxy.shape)) * proxy.dtype.itemsize
    if promised > data_file.stat().st_size * (_BEST_DEFLATE_RATIO if compressed else 1):
        raise ValueError(f"it is truncated: its header promises {promised:,} bytes")

    forms, millimetres, fields = [], 1.0, None
    if isinstance(header, nibabel.Nifti1Header):
        millimetres = float(np.nan_to_num(in_millimetres(header.get_xyzt_units()[0]), nan=1))
        forms = [form for form, code in (header.get_sform(True), header.get_qform(True)) if code]
        fields = {name: header[name] for name in _GEOMETRY}
    elif isinstance(image, nibabel.MGHImage):
        forms = [image.affine]
    to_lps = np.diag([millimetres] * 3 + [1]) @ RAS_TO_LPS
    forms = [(to_lps @ form)[:, [2, 1, 0, 3]] for form in forms]
    sizes = header["delta"] if isinstance(image, nibabel.MGHImage) else header["pixdim"][1:4]
    spacing = tuple(float(size) * millimetres for size in sizes[::-1])

    shape, dtype, axes = tuple(map(int, proxy.shape)), proxy.dtype, "xyztc??"[: len(proxy.shape)]
    if dtype.names:  # RGB or RGBA, interleaved.
        shape, dtype, axes = (len(dtype.names), *shape), dtype[0], f"c{axes}"
    with igzip.open(data_file) if compressed else data_file.open("rb") as file:
        layout = shape, dtype, proxy.offset, proxy.slope, proxy.inter
        yield Stored(
            ArrayProxy(file, layout, mmap=False), axes, forms, spacing, nifti_fields=fields
        )
        while compressed and file.read(2**24):  # gzip checks its checksum only at the end.
            pass
