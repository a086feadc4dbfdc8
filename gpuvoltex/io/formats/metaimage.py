"""MetaImage, by the MetaIO documentation of ITK: lines of "key = value", and then the voxels."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from gpuvoltex.core.memory import check_fits
from gpuvoltex.core.orientation import affine_of_axes
from gpuvoltex.io.stored import Frames, Request, Stored

_TYPES = {
    "CHAR": "i1",
    "SHORT": "i2",
    "INT": "i4",
    "LONG": "i4",
    "LONG_LONG": "i8",
    "UCHAR": "u1",
    "USHORT": "u2",
    "UINT": "u4",
    "ULONG": "u4",
    "ULONG_LONG": "u8",
    "FLOAT": "f4",
    "DOUBLE": "f8",
}
_ZLIB_OR_GZIP = 32 + 15
_LONGEST_LINE = 2**16
Fields = dict[str, str]


@contextmanager
def open_stored(path: Path, _request: Request) -> Iterator[Stored]:
    fields, files, start = header_of(path)
    sides = [int(side) for side in fields["DimSize"].split()]
    count, channels = len(sides), int(fields.get("ElementNumberOfChannels", 1))
    shape = (*sides[::-1], *[channels] * (channels > 1))
    is_big = _is_true(fields, "BinaryDataByteOrderMSB") or _is_true(fields, "ElementByteOrderMSB")
    kind = _TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")]
    dtype = np.dtype(f"{'>' if is_big else '<'}{kind}")
    if len(files) == 1:
        data: Any = _voxels(files[0], start, shape, dtype, fields)
    else:
        across = next(n for n in range(count + 1) if math.prod(shape[:n]) >= len(files))
        part = shape[across:]
        data = Frames(
            shape[:across], part, dtype, lambda n: _voxels(files[n], 0, part, dtype, fields)
        )

    def numbers(otherwise: NDArray[Any], *keys: str) -> NDArray[Any]:
        found = next((fields[key].split() for key in keys if key in fields), otherwise)
        return np.array(found, float).ravel()[: otherwise.size].reshape(otherwise.shape)

    sizes = numbers(np.ones(count), "ElementSpacing", "ElementSize")
    steps = numbers(np.eye(count), "TransformMatrix", "Rotation", "Orientation") * sizes[:, None]
    affine = affine_of_axes(
        steps[:3, :3], numbers(np.zeros(count), "Offset", "Origin", "Position")[:3]
    )
    axes = "?tzyx"[-count:] + "c" * (channels > 1)
    yield Stored(data, axes, [affine], (*sizes, np.nan)[2::-1], is_oriented=count > 2)


def header_of(path: Path) -> tuple[Fields, list[Path], int]:
    """The fields, the files of voxels, and where in the first of those they start."""
    fields: Fields = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            if not (line := file.readline(_LONGEST_LINE)):
                raise ValueError("it is truncated or not a MetaImage: it names no ElementDataFile")
            key, _, value = line.decode(errors="surrogateescape").partition("=")
            fields[key.strip()] = value.strip()
        named = fields["ElementDataFile"]
        if named.upper() == "LOCAL":
            return fields, [path], file.tell()
        names = [named]
        if named.upper().split()[:1] == ["LIST"]:
            names = list(filter(None, map(str.strip, file.read().decode().splitlines())))
        elif "%" in named and len(parts := named.rsplit(maxsplit=3)) == 4:
            first, last, step = map(int, parts[1:])
            names = [parts[0] % number for number in range(first, last + 1, step)[: 2**20]]
    return fields, [path.parent / name for name in names], 0


def _is_true(fields: Fields, key: str) -> bool:
    return fields.get(key, "")[:1] in ("T", "t", "1")


def _voxels(
    file: Path, start: int, shape: tuple[int, ...], dtype: np.dtype[Any], fields: Fields
) -> NDArray[Any]:
    size, skipped = math.prod(shape) * dtype.itemsize, int(fields.get("HeaderSize", 0))
    if "BinaryData" in fields and not _is_true(fields, "BinaryData"):
        return np.array(file.read_bytes()[start:].split(), float).astype(dtype).reshape(shape)
    if _is_true(fields, "CompressedData"):
        check_fits(shape, dtype.itemsize)
        inflater = isal_zlib.decompressobj(_ZLIB_OR_GZIP)
        voxels = inflater.decompress(file.read_bytes()[max(start, skipped) :], size + 1)
        if len(voxels) != size or not inflater.eof:  # The checksum is at the end.
            raise ValueError("its compressed voxels are truncated or damaged")
        return np.frombuffer(voxels, dtype).reshape(shape)
    offset = file.stat().st_size - size if skipped == -1 else skipped or start
    if not start <= offset <= file.stat().st_size - size:
        raise ValueError(f"it is truncated: its header promises {size:,} bytes")
    return np.memmap(file, dtype, "r", offset, shape)
