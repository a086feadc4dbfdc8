"""From a path to a `Volume`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import Array, as_array, check_sides
from gpuvoltex.core.boxes import as_labels
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.memory import budget, stays_on_disk
from gpuvoltex.core.orientation import Affine, Turn, spacing_of
from gpuvoltex.core.paging import plane_major, spool, sweep
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.formats import open_stored
from gpuvoltex.io.masks import aligned
from gpuvoltex.io.selection import Selection
from gpuvoltex.io.stored import Stored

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
    max_memory: int | str | None = None,
) -> Volume:
    """Read a volume, with its axes turned to the nearest LPS orientation.

    Parameters
    ----------
    path : path
        NIfTI, NRRD, MetaImage, TIFF, ``.npy``, HDF5, Zarr, a DICOM file, or a folder of DICOM
        files or of numbered pictures.
    mask : path or array, optional
        A file is aligned by its geometry. An array must match the volume that is returned.
    {mask_label channel time dataset axes resample_mask}
    max_memory : int or str such as "4GB", default half of what the process may use
        A volume above a sixteenth of this stays on disk: its array is a read-only memory map.

    Returns
    -------
    Volume
        Its `array` has the axes (z, y, x), and its `mask` lies on the same grid.

    Raises
    ------
    ValueError
        For bad content, naming the file and the cause.
    """
    memory = budget(max_memory)
    image = _load(Path(path), memory, dataset, axes, channel, time)
    if mask is None:
        return replace(image, mask_label=mask_label)
    if isinstance(mask, str | os.PathLike):
        labels, name = _load(Path(mask), memory), os.fspath(mask)
        with _blaming(name):
            if _same(labels.array, image.array):
                raise ValueError("the mask equals the image; give the file of the segmentation")
            region = aligned(labels, image, resample_mask)
    else:
        region = as_labels(mask, image.array.shape)
    return replace(image, mask=region, mask_label=mask_label)


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and all(
        np.array_equal(first[z], second[z], equal_nan=True)
        for span in sweep(first, second)
        for z in range(span.start, span.stop)
    )


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """The formats' libraries fail on bad content with every kind of exception."""
    try:
        yield
    except (ImportError, MemoryError, PermissionError, Warning):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        if type(error) is not ValueError:
            cause = f"it cannot be read ({type(error).__name__}: {cause})"
        raise SampleError(name, cause) from error


def _load(
    path: Path,
    memory: int,
    dataset: str | None = None,
    axes: str | None = None,
    channel: int | None = None,
    time: int | None = None,
) -> Volume:
    path = path.expanduser()
    path.stat()  # A missing file is not bad content, and raises as it does anywhere in Python.
    with _blaming(str(path)), open_stored(path, dataset) as stored:
        selection = Selection(stored, axes, channel, time)
        check_sides(selection.shape, "the volume")
        as_array(np.empty(0, stored.data.dtype), "it")
        on_disk = stays_on_disk(selection.shape, stored.data.dtype.itemsize, memory)
        mapped = isinstance(stored.data, np.memmap)
        array = (
            spool(selection.shape, selection.tiles())
            if on_disk and not mapped
            else selection.read()
        )
        affine, spacing, turn = _placement(stored, selection.shape)
        array = turn.array(array)
        if on_disk:
            array = plane_major(array)
        else:  # A map of the file would change, or crash, if the file did.
            array = np.require(
                array, array.dtype.newbyteorder("="), ["C", "W", "O" if mapped else "C"]
            )
    return Volume(
        array, None, _known(spacing, array.shape), affine, turn=turn, patient_id=stored.patient_id
    )


def _placement(stored: Stored, shape: tuple[int, ...]) -> tuple[Affine | None, Any, Turn]:
    """The affine and the spacing after the axes are turned, and that turn."""
    affine = stored.affine
    if affine is None or not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        return None, stored.spacing, Turn()
    turn = Turn.nearest(affine)
    affine = turn.affine(affine, shape)
    return affine, spacing_of(affine), turn


class _HeaderRead(BaseException):
    """Leaves a reader at once, before it checks the data that was not read."""


def read_header(
    path: PathLike,
    *,
    dataset: str | None = None,
    axes: str | None = None,
    channel: int | None = None,
    time: int | None = None,
) -> Volume:
    """What `read` would give, but with an array that only has the right shape."""
    path = Path(path).expanduser()
    with suppress(_HeaderRead), _blaming(str(path)), open_stored(path, dataset) as stored:
        shape = Selection(stored, axes, channel, time).shape
        raise _HeaderRead
    affine, spacing, turn = _placement(stored, shape)
    array = turn.array(np.broadcast_to(False, shape))
    return Volume(array, None, _known(spacing, array.shape), affine, patient_id=stored.patient_id)


def _known(
    spacing: tuple[float, ...] | None, shape: tuple[int, ...]
) -> tuple[float, float, float] | None:
    """None unless every axis has a size. A single slice needs none, and takes that of x."""
    if spacing is None:
        return None
    z, y, x = map(float, spacing)
    z = x if shape[0] == 1 and not z > 0 else z
    return (z, y, x) if all(0 < size < np.inf for size in (z, y, x)) else None
