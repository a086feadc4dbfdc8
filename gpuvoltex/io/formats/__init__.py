"""Which reader opens which path. Each is a module with a context manager `open_stored`."""

from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path

from gpuvoltex.io.stored import Stored

PICTURES = (".png", ".bmp", ".jpg", ".jpeg", ".pgm")
TIFFS = (".tif", ".tiff", ".btf")
_SUFFIXES = {
    "nifti": (".nii", ".nii.gz", ".hdr"),
    "nrrd": (".nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "tiff": TIFFS,
    "npy": (".npy",),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    "pictures": PICTURES,
    "dicom": (".dcm", ".ima", ".dicom"),
}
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
        found = {format_of(file) for file in files_in(path)}
        return "dicom" if "dicom" in found else "pictures" if found & {"pictures", "tiff"} else None
    if reader := named_format(path):
        return reader
    with path.open("rb") as file:  # DICOM files often have no suffix.
        return "dicom" if file.read(132)[128:] == b"DICM" else None


def files_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))


def open_stored(path: Path, dataset: str | None) -> AbstractContextManager[Stored]:
    """`dataset` chooses among the arrays or series of a container."""
    reader = format_of(path)
    if reader is None:
        known = ", ".join(suffix for suffixes in _SUFFIXES.values() for suffix in suffixes)
        raise ValueError(
            f"it is not a volume that gpuvoltex reads: {known}, Zarr, or a folder of slices"
        )
    if dataset is not None and reader not in ("hdf5", "zarr", "dicom", "tiff"):
        raise ValueError(
            "dataset chooses within HDF5, Zarr, DICOM or TIFF, and this is none of them"
        )
    return import_module(f"{__name__}.{reader}").open_stored(path, dataset)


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
