"""Finding the volumes in a folder."""

from collections.abc import Iterator
from pathlib import Path

from gpuvoltex.io.formats import PICTURES, files_in, format_of, is_zarr

_DETACHED_HEADERS = (".mhd", ".nhdr", ".hdr")


def folders_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))


def volumes_in(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Each volume in or below a folder, by name. A series or a stack of slices is one."""
    if (real := folder.resolve()) in _above:  # A link back up.
        return
    if is_zarr(folder):
        yield folder
        return
    formats = {file: kind for file in files_in(folder) if (kind := _format(file))}
    sliced = _slices_among(formats)
    folders = folders_in(folder)
    # A lone picture beside other volumes or folders is a preview, not a scan.
    only_previews = len(sliced) == 1 and formats[sliced[0]] == "pictures"
    if sliced and not (only_previews and (folders or len(formats) > 1)):
        yield folder
    taken = set(sliced)
    yield from (file for file in formats if file not in taken)
    for below in folders:
        yield from volumes_in(below, _above | {real})


def _format(file: Path) -> str | None:
    try:
        return None if file.name == "DICOMDIR" else format_of(file)
    except PermissionError:  # It may be a scan, so it gets a row that says why it was not read.
        return "unreadable"


def _slices_among(formats: dict[Path, str]) -> list[Path]:
    """The files that are slices of one volume, judged by the first of each kind that opens."""
    sliced = [file for file in formats if file.suffix.lower() in PICTURES]
    for kind in ("dicom", "tiff"):
        files = [file for file, found in formats.items() if found == kind]
        verdicts = (_is_one_slice(file, kind) for file in files)
        if len(files) > 1 and next((v for v in verdicts if v is not None), False):
            sliced += files
    return sliced


def _is_one_slice(file: Path, kind: str) -> bool | None:
    try:
        if kind == "dicom":
            from gpuvoltex.io.formats.dicom import header_of

            header = header_of(file)
            return int(header.get("NumberOfFrames") or 1) == 1 if "Rows" in header else None
        import tifffile

        with tifffile.TiffFile(file) as tiff:
            return not tiff.pages.is_multipage and len(tiff.series[0].shape) == len(
                tiff.pages.first.shape
            )
    except Exception:  # A damaged file is no evidence, and reading it will say what is wrong.
        return None


def parts_of(path: Path) -> list[Path]:
    """The files whose change may change a volume."""
    if path.is_dir():
        return sorted(path.rglob("*")) if is_zarr(path) else files_in(path)
    if path.suffix.lower() not in _DETACHED_HEADERS:
        return [path]
    names = [path.with_suffix(".img").name]
    for line in path.read_bytes()[:65536].decode("latin-1").splitlines():
        if line.lower().startswith(("elementdatafile", "data file", "datafile")):
            names.append(line.replace("=", ":", 1).partition(":")[2].strip())
    return [path, *(part for name in names if (part := path.parent / name).is_file())]
