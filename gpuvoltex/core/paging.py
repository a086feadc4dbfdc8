"""Volumes that stay on disk, as memory maps whose pages are given back after each use.

A map can be cropped, flipped and transposed like any array. It is only quick to read along the
axis that varies slowest in its file, so for another axis it is copied once to a scratch file.
"""

import math
import mmap
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.slabs import split

PIECE_VOXELS = 2**23
Tile = tuple[int, int, NDArray[Any]]
"""The first plane and the first row of a block of whole rows, and the block."""


class ScratchMap(np.memmap):  # type: ignore[type-arg]
    """Its file has no name, so the system removes it when the process ends, even by a kill."""


def map_of(array: Array) -> np.memmap[Any, Any] | None:
    """The file's whole map, if this is a view of one whose pages may be dropped."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return None if array.mode == "c" else array  # Copy on write: changes are in the pages.
        array = array.base
    return None


def is_paged(array: Array) -> bool:
    return array is not None and array.size > PIECE_VOXELS and map_of(array) is not None


def release(*arrays: Array) -> None:
    for array in arrays:
        if (whole := map_of(array)) is not None and hasattr(mmap, "MADV_DONTNEED"):
            whole.base.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]


def sweep(*volumes: Array, axis: int = 0) -> Iterator[slice]:
    """Spans of an axis to visit in turn: one, unless some of these volumes are on disk."""
    shape = volumes[0].shape
    if not any(map(is_paged, volumes)):
        yield slice(0, shape[axis])
        return
    for span in split(slice(0, shape[axis]), PIECE_VOXELS * shape[axis] // math.prod(shape)):
        yield span
        release(*volumes)


def spool(shape: Sequence[int], tiles: Iterable[Tile]) -> NDArray[Any]:
    """A read-only map of a new scratch file, which goes when the last view of it does."""
    return spool_several(shape, ((z, y, [block]) for z, y, block in tiles))[0]


def spool_several(
    shape: Sequence[int], tiles: Iterable[tuple[int, int, Sequence[NDArray[Any]]]]
) -> list[NDArray[Any]]:
    """Each tile has a block of every volume. They lie one after another in one file."""
    with tempfile.TemporaryFile() as file:
        check_room(math.prod(shape))
        for z, y, blocks in tiles:
            count, dtype = len(blocks), blocks[0].dtype
            if z == y == 0:
                check_room(count * math.prod(shape) * dtype.itemsize)
            for number, block in enumerate(blocks):
                for plane, rows in enumerate(np.ascontiguousarray(block), number * shape[0] + z):
                    file.seek((plane * shape[1] + y) * shape[2] * dtype.itemsize)
                    file.write(rows.data)
        file.flush()
        return list(ScratchMap(file, dtype, "r", shape=(count, *shape)))


def check_room(size: int) -> None:
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"it promises {size / 1e9:,.0f} GB or more, which is too much for memory, and {folder}"
            f" has {free / 1e9:,.0f} GB free for a scratch copy; set TMPDIR to a larger disk"
        )


def plane_major(volume: Array) -> Array:
    """The same volume, with each of its planes in one part of the file if it is on disk."""
    if not is_paged(volume):
        return volume
    slowest = int(np.argmax(np.abs(volume.strides) * (np.array(volume.shape) > 1)))
    if slowest == 0:
        return volume
    if slowest == 2:  # Tiles hold whole rows, so make that axis the rows' index, and turn back.
        return plane_major(volume.swapaxes(1, 2)).swapaxes(1, 2)
    tiles = ((0, rows.start, volume[:, rows]) for rows in sweep(volume, axis=1))
    return spool(volume.shape, tiles)


def voxelwise(function: Callable[..., Array], *volumes: Array) -> Array:
    """`function(*volumes)`, by way of a scratch file if some of them are on disk."""
    if not any(map(is_paged, volumes)):
        return function(*volumes)
    tiles = ((z.start, 0, function(*(v[z] for v in volumes))) for z in sweep(*volumes))
    return spool(volumes[0].shape, tiles)
