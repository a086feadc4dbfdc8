"""Which reader opens which path. Each is a module with a context manager `open_stored`."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path

from gpuvoltex.io.stored import Request, Stored

PICTURES = (".png", ".bmp", ".jpg", ".jpeg", ".pgm")
TIFFS = (".tif", ".tiff", ".btf", ".lsm")
_SUFFIXES = {
    "nifti": (".nii", ".nii.gz", ".hdr", ".mgz", ".mgh"),
    "nrrd": (".nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "tiff": TIFFS,
    "npy": (".npy",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".nxs", ".ims"),
    "mrc": (".mrc", ".mrcs", ".rec"),
    "pictures": PICTURES,
    "dicom": (".dcm", ".ima", ".dicom"),
}
_BARE_DICOM = re.compile(rb"[\x02\x08]\0[\0-\x18]\0([A-Z]{2}.\0|.\0\0\0)", re.DOTALL)
"""One of the first tags of a data set, and a short length."""
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def is_zarr(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in _ZARR_MARKERS)


def named_format(path: Path) -> str | None:
    name = path.name.lower()
    return next((reader for reader, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), None)


def stem_of(path: Path) -> str:
    """The name without its format's suffixes."""
    return (
        Path(path.name.removesuffix(".gz")).stem.removesuffix(".ome")
        if named_format(path)
        else path.name
    )


def format_of(path: Path) -> str | None:
    """A folder is one volume if it is a Zarr store, or holds DICOM files or pictures."""
    if path.is_dir():
        if is_zarr(path):
            return "zarr"
        found = set()
        for file in files_in(path):
            found.add(format_of(file))
            if "dicom" in found:
                return "dicom"
        return "pictures" if found & {"pictures", "tiff"} else None
    if reader := named_format(path):
        return reader
    if header_beside(path):
        return "nifti"
    with path.open("rb") as opened:  # DICOM files often have no suffix, and some have no preamble.
        start = opened.read(132)
    return "dicom" if start[128:] == b"DICM" or _BARE_DICOM.match(start) else None


def header_beside(path: Path) -> Path | None:
    """That of an Analyze or NIfTI pair, if this is its file of voxels."""
    header = path.with_suffix({".img": ".hdr", ".IMG": ".HDR"}.get(path.suffix, path.suffix))
    return header if header != path and header.exists() else None


def files_in(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(names_in(folder))]


def names_in(folder: Path) -> Iterator[str]:
    """Of the files that are not hidden, in no order."""
    with os.scandir(folder) as entries:
        yield from (e.name for e in entries if e.is_file() and not e.name.startswith("."))


def folders_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(
            folder / e.name for e in entries if e.is_dir() and not e.name.startswith((".", "__"))
        )


def folders_below(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The folder, and then each one below it by name, but for the insides of Zarr stores."""
    if (real := folder.resolve()) in _above:  # A link back up.
        return
    yield folder
    for below in () if is_zarr(folder) else folders_in(folder):
        yield from folders_below(below, _above | {real})


def files_below(folder: Path) -> Iterator[Path]:
    return (file for below in folders_below(folder) for file in files_in(below))


def open_stored(path: Path, request: Request) -> AbstractContextManager[Stored]:
    reader = "dicom" if request.files else format_of(path)
    if path.is_dir() and request.dataset and reader != "zarr":
        reader = "dicom"  # The series may lie further down.
    if reader is None:
        known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
        raise ValueError(
            f"it is not a volume that gpuvoltex reads: {known}, Zarr, or a folder of slices"
        )
    if request.dataset is not None and reader not in ("hdf5", "zarr", "dicom", "tiff"):
        raise ValueError(
            "dataset chooses within HDF5, Zarr, DICOM or TIFF, and this is none of them"
        )
    return import_module(f"{__name__}.{reader}").open_stored(path, request)


def choose(dataset: str | None, found: dict[str, str], what: str) -> str:
    """The only one of these, or the one that was asked for. `found` describes each by name."""
    if dataset in found:
        return dataset
    if dataset is None and len(found) == 1:
        return next(iter(found))
    if not found:
        raise ValueError(f"it holds no {what}")
    listing = "; ".join(f"{name} ({about})" for name, about in list(found.items())[:20])
    problem = "it holds several" if dataset is None else f"{dataset!r} is none of its"
    raise ValueError(f"{problem} {what}; choose one with dataset: {listing}")
