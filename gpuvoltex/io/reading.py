"""From a path to a `Volume`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, as_array, check_sides
from gpuvoltex.core.boxes import as_labels
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.memory import budget, stays_on_disk
from gpuvoltex.core.paging import plane_major, spool
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.formats import open_stored
from gpuvoltex.io.masks.reading import with_mask
from gpuvoltex.io.placement import turned_to_lps
from gpuvoltex.io.selection import Selection
from gpuvoltex.io.stored import Request

PathLike = str | os.PathLike[str]


@shared_parameters
def read(
    path: PathLike,
    mask: PathLike | Array | None = None,
    *,
    mask_label: Any = None,
    channel: int | None = None,
    time: int | None = None,
    dataset: str | None = None,
    axes: str | None = None,
    resample_mask: bool = False,
    convert: bool = True,
    max_memory: int | str | None = None,
) -> Volume:
    """Read a volume, with its axes turned to the nearest LPS orientation.

    Parameters
    ----------
    path : path
        NIfTI, NRRD, MetaImage, TIFF, MRC, ``.npy``, HDF5, Zarr, a DICOM file, or a folder of DICOM
        files or of numbered pictures.
    mask : path or array, optional
        A volume of labels, a DICOM RTSTRUCT or SEG, a Slicer ``.seg.nrrd``, or a folder with a file
        for each structure. It is aligned by its geometry. An array must match the volume that is
        returned.
    {mask_label channel time dataset axes resample_mask convert}
    max_memory : int or str such as "4GB", default half of what the process may use
        A volume above a sixteenth of this stays on disk: its array is a read-only memory map.

    Returns
    -------
    Volume
        Its `array` has the axes (z, y, x), and its `mask` lies on the same grid. Named structures
        are labelled there by their numbers; if some overlap, it is the bool mask of them all.

    Raises
    ------
    ValueError
        For bad content, naming the file and the cause.
    """
    choices: dict[str, Any] = {"channel": channel, "time": time, "dataset": dataset, "axes": axes}
    choices |= {"resample_mask": resample_mask, "convert": convert, "max_memory": max_memory}
    volume = read_with_refusals(path, mask, mask_label=mask_label, **choices)
    for structure in volume.structures.items if volume.structures else ():
        if structure.refusal:
            raise SampleError(f"{mask}, structure {structure.name!r}", structure.refusal)
    return volume


def read_with_refusals(
    path: PathLike,
    mask: PathLike | Array | None = None,
    *,
    mask_label: Any = None,
    resample_mask: bool = False,
    max_memory: int | str | None = None,
    **choices: Any,
) -> Volume:
    """As `read`, but a structure that cannot be placed only carries its reason."""
    memory = budget(max_memory)
    image = _load(Path(path), memory, **choices)
    if not isinstance(mask, str | os.PathLike):
        labels = None if mask is None else as_labels(mask, image.array.shape)
        return replace(image, mask=labels, mask_label=mask_label)
    file = Path(mask).expanduser()
    file.stat()
    with _blaming(os.fspath(mask)):
        load = partial(_load, memory=memory, convert=False, is_mask=True)
        return with_mask(image, file, mask_label, resample_mask, load)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """The formats' libraries fail on bad content with every kind of exception."""
    try:
        yield
    except (ImportError, MemoryError, PermissionError, Warning):
        raise
    except Exception as error:
        cause = " ".join(getattr(error, "cause", str(error)).split())
        if type(error) not in (ValueError, SampleError):
            cause = f"it cannot be read ({type(error).__name__}: {cause})"
        raise SampleError(name, cause) from error


def _load(
    path: Path, memory: int, axes: str | None = None, time: int | None = None, **wanted: Any
) -> Volume:
    path, request = path.expanduser(), Request(**wanted)
    path.stat()  # A missing file is not bad content, and raises as it does anywhere in Python.
    with _blaming(str(path)), open_stored(path, request) as stored:
        selection = Selection(stored, axes, request.channel, time)
        check_sides(selection.shape, "the volume")
        as_array(np.empty(0, stored.data.dtype), "it")
        on_disk = stays_on_disk(selection.shape, stored.data.dtype.itemsize, memory)
        mapped = isinstance(stored.data, np.memmap)
        array = (
            spool(selection.shape, selection.tiles())
            if on_disk and not mapped
            else selection.read()
        )
        volume = turned_to_lps(array, stored)
        if on_disk:
            return replace(volume, array=plane_major(volume.array))
        # A map of the file would change, or crash, if the file did.
        needs: Any = ["C", "W", "O" if mapped else "C"]
        return replace(volume, array=np.require(volume.array, array.dtype.newbyteorder("="), needs))


class _HeaderRead(BaseException):
    """Leaves a reader at once, before it checks the data that was not read."""


def read_header(
    path: PathLike, *, axes: str | None = None, time: int | None = None, **wanted: Any
) -> Volume:
    """What `read` would give, but with an array that only has the right shape."""
    path, request = Path(path).expanduser(), Request(convert=False, **wanted)
    with suppress(_HeaderRead), _blaming(str(path)), open_stored(path, request) as stored:
        shape = Selection(stored, axes, request.channel, time).shape
        raise _HeaderRead
    return turned_to_lps(np.broadcast_to(False, shape), stored)
