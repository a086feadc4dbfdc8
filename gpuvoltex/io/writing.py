"""Saving a map on the grid of the file that its volume came from, a few planes at a time."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, as_array, check_sides, to_host, working_dtype
from gpuvoltex.core.files import replaced
from gpuvoltex.core.orientation import Affine
from gpuvoltex.core.paging import plane_major, release, sweep
from gpuvoltex.core.volume import Volume
from gpuvoltex.regions.spacing import voxel_size


class _Grid(NamedTuple):
    """In the order of the file's axes."""

    forms: Sequence[Affine]
    is_oriented: bool
    spacing: tuple[float, ...] | None
    nifti_fields: Mapping[str, Any] | None


def write(path: str | os.PathLike[str], array: Array, like: Volume | None = None) -> None:
    """Save a volume, whole or not at all, so that it lies over the scan in any viewer.

    Parameters
    ----------
    path : path
        It ends in ``.nii``, ``.nii.gz``, ``.nrrd``, ``.tif`` or ``.tiff``, and is replaced.
    array : array of shape (z, y, x) or (y, x)
        The masked voxels of a `numpy.ma` array become NaN, or 0 among whole numbers.
    like : Volume, optional
        What `read` gave for the scan, whose shape the array has. The axes are turned back to
        those of its file, and its geometry is kept; TIFF holds only the voxel size.
    """
    if isinstance(array, np.ma.MaskedArray):
        array = array.filled(np.nan if array.dtype.kind == "f" else 0)
    path, values = Path(path).expanduser(), to_host(as_array(array, "the array"))
    if not (suffix := written_suffix(path)):
        raise ValueError(f"a volume is written as {', '.join(WRITERS)}, and {path.name} is none")
    if values.ndim not in (2, 3):
        raise ValueError(f"write takes one volume (z, y, x), not the shape {values.shape}")
    check_sides(values.shape, "the array")
    like = Volume(values) if like is None else like
    if not isinstance(like, Volume):
        raise TypeError(f"like must be a Volume, as read gives, not {type(like).__name__}")
    values, shape = values.reshape((1, *values.shape)[-3:]), (1, *np.shape(like.array))[-3:]
    if values.shape != shape:
        raise ValueError(f"the array has the shape {values.shape}, but like has {shape}")
    back, spacing = like.turn.inverse(), voxel_size(like)
    forms = [back.affine(form, shape) for form in like.forms] if spacing or like.is_oriented else []
    sizes = tuple(spacing[axis] for axis in back.order) if spacing else None
    fields = like.file_geometry.nifti_fields if like.file_geometry else None
    grid = _Grid(forms, like.is_oriented, sizes, fields)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replaced(path) as draft:
        WRITERS[suffix.lower()](draft, plane_major(back.array(values)), grid)


def written_suffix(path: Path) -> str | None:
    """As it was typed, if it is one that `write` knows."""
    return next((path.name[-len(s) :] for s in WRITERS if path.name.lower().endswith(s)), None)


def _stored_dtype(values: Array) -> np.dtype[Any]:
    return working_dtype(values.dtype).newbyteorder("<")


def _planes(values: Array) -> Iterator[NDArray[Any]]:
    for span in sweep(values):
        yield from (np.ascontiguousarray(plane, _stored_dtype(values)) for plane in values[span])
    release(values)


def _write_nifti(path: Path, values: Array, grid: _Grid) -> None:
    import nibabel
    from isal import igzip

    from gpuvoltex.io.formats.nifti import RAS_TO_LPS

    kind = nibabel.Nifti1Header if max(values.shape) < 2**15 else nibabel.Nifti2Header
    header = kind(endianness="<")
    header.set_data_shape(values.shape[::-1])
    header.set_data_dtype(_stored_dtype(values))
    if grid.spacing:
        header.set_zooms(grid.spacing[::-1])
        header.set_xyzt_units("mm")
    if grid.forms:  # A qform holds no shear, so a tilted scan's is the grid that ITK makes of it.
        true, square = (
            (RAS_TO_LPS @ form)[:, [2, 1, 0, 3]] for form in (*grid.forms, grid.forms[0])[:2]
        )
        header.set_sform(true, "scanner")
        header.set_qform(square, "scanner")
    for name, value in (grid.nifti_fields or {}).items():
        header[name] = value
    compressed = path.suffix.lower() == ".gz"
    with igzip.open(path, "wb") if compressed else path.open("wb") as file:
        header.write_to(file)
        for plane in _planes(values):
            file.write(plane.data)


def _write_nrrd(path: Path, values: Array, grid: _Grid) -> None:
    """pynrrd would copy the whole volume to write it."""
    import nrrd
    from isal import igzip

    dtype = _stored_dtype(values)
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name),
        "dimension": 3,
        "sizes": " ".join(map(str, values.shape[::-1])),
        "endian": "little",
        "encoding": "gzip",
    }
    if grid.forms:
        affine = grid.forms[0]
        if grid.is_oriented or len(values) > 1:
            fields |= (
                {"space": "left-posterior-superior"} if grid.is_oriented else {"space dimension": 3}
            )
            steps, origin = affine[:3, 2::-1].T, affine[:3, 3]
        else:
            fields |= {
                "dimension": 2,
                "sizes": f"{values.shape[2]} {values.shape[1]}",
                "space dimension": 2,
            }
            steps, origin = affine[:2, 2:0:-1].T, affine[:2, 3]
        fields["space directions"] = nrrd.format_matrix(steps)
        fields["space origin"] = nrrd.format_vector(origin)
    elif grid.spacing:
        fields["spacings"] = nrrd.format_number_list(np.array(grid.spacing[::-1]))
    lines = ["NRRD0004", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
    with path.open("wb") as file:
        file.write("\n".join(lines).encode())
        with igzip.open(file, "wb") as packed:
            for plane in _planes(values):
                packed.write(plane.data)


def _write_tiff(path: Path, values: Array, grid: _Grid) -> None:
    import tifffile

    dtype, described = _stored_dtype(values), dict[str, Any](axes="ZYX")
    if dtype.kind != "f" and dtype.itemsize == 8:
        raise ValueError("OME-TIFF holds no 64-bit integers; convert the array to a smaller type")
    for axis, size in zip("ZYX", grid.spacing or (), strict=False):
        described[f"PhysicalSize{axis}"] = 1e3 * size  # In micrometres, OME's default.
    with tifffile.TiffWriter(path, bigtiff=values.nbytes > 2**31, ome=True, byteorder="<") as file:
        layout = {"shape": values.shape, "dtype": dtype, "photometric": "minisblack"}
        file.write(_planes(values), **layout, metadata=described)


WRITERS: dict[str, Callable[..., None]] = {
    ".nii.gz": _write_nifti,
    ".nii": _write_nifti,
    ".nrrd": _write_nrrd,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
