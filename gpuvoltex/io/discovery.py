"""Finding the volumes in a folder, each with its mask."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpuvoltex.core.cautions import listed
from gpuvoltex.io.formats import (
    files_below,
    files_in,
    folders_below,
    folders_in,
    format_of,
    header_beside,
    is_zarr,
    names_in,
)
from gpuvoltex.io.found import Entry, Found, Skipped
from gpuvoltex.io.pairing import paired

if TYPE_CHECKING:
    from gpuvoltex.io.dicom.export import Mask

_DETACHED_HEADERS = (".mhd", ".nhdr", ".hdr")


def search(folder: Path, mask: Path | None = None, stack: bool = True) -> Found:
    """Each scan in or below a folder, by name. With one `mask` for all, none is paired.

    A DICOM series is one scan and so, with `stack`, is a folder of numbered pictures.
    """
    found, dicom_masks = _volumes(folder, stack)
    if mask:
        own = {mask.resolve(), *(files_in(mask.resolve()) if mask.is_dir() else ())}
        found.entries = [
            e for e in found.entries if e.path == folder or e.path.resolve() not in own
        ]
    loose = [] if mask else _pair_by_references(found, dicom_masks)
    _pair_by_names(folder, found, loose, with_masks=mask is None)
    if dicom_masks and not mask:
        bare = [entry for entry in found.entries if entry.series and not entry.mask]
        found.skipped += [
            Skipped(entry, "no RTSTRUCT or SEG refers to the series") for entry in bare
        ]
        found.entries = [entry for entry in found.entries if entry.mask or not entry.series]
    if any(entry.mask for entry in found.entries):
        whole = [entry.name for entry in found.entries if not (entry.mask or _is_damaged(entry))]
        advice = "described whole, as no mask has a matching name; a manifest can say otherwise"
        found.doubts += [f"{listed(whole)}: {advice}"] * bool(whole)
    found.entries.sort(key=Entry.order)
    taken = {entry.path for entry in found.entries}
    found.stacks = [path for path in found.stacks if path in taken]
    return found


def _is_damaged(entry: Entry) -> bool:
    return not entry.series and _format(entry.path) == "dicom"


def _volumes(root: Path, stack: bool) -> tuple[Found, list["Mask"]]:
    """Every volume, whether a scan or a mask, and apart from them the RTSTRUCTs and SEGs."""
    export, paths, stacks = None, [], []
    for folder in folders_below(root):
        if is_zarr(folder):
            paths.append(folder)
            continue
        formats, has_dicom = {}, False
        for file in map(folder.joinpath, names_in(folder)):
            if (kind := _format(file)) == "dicom":
                from gpuvoltex.io.dicom.export import Export

                export, has_dicom = export or Export(stack), True
                export.add(file)
            elif kind and not header_beside(file):
                formats[file] = kind
        slices = set(_slices_among(formats)) if stack else set()
        # A lone picture beside other volumes or folders is a preview, not a scan.
        is_preview = len(slices) == 1 and (len(formats) > 1 or folders_in(folder))
        if slices and not is_preview and not has_dicom:
            paths.append(folder)
            stacks += [folder] * (len(slices) > 1)
        paths += [file for file in formats if file not in slices]
    found = export.found() if export else Found()
    found.entries, found.stacks = [*found.entries, *map(Entry, paths)], stacks
    found.entries.sort(key=Entry.order)
    return found, sorted(export.masks) if export else []


def _pair_by_references(found: Found, masks: Sequence["Mask"]) -> list[Path]:
    """Give the series their RTSTRUCTs and SEGs, and return those that belong to none."""
    if not masks:
        return []
    from gpuvoltex.io.dicom.export import drawn_on

    masks_of, loose, guessed = defaultdict[int, list[Path | None]](list), [], []
    for mask, numbers, is_named in drawn_on(masks, found.entries):
        loose += [mask.file] * (not numbers)
        guessed += [mask.file] * bool(numbers and mask.named and not is_named)
        for number in numbers:
            masks_of[number].append(mask.file)
    found.entries = [
        entry._replace(mask=mask)
        for n, entry in enumerate(found.entries)
        for mask in masks_of.get(n) or [entry.mask]
    ]
    if guessed:
        found.doubts.append(
            f"{listed(guessed)}: paired with the only series in the same frame of reference, as the"
            " series that is referred to was not found"
        )
    return loose


def _pair_by_names(folder: Path, found: Found, loose: Sequence[Path], with_masks: bool) -> None:
    open_to_names = {e.path: e for e in found.entries if not e.mask and e.dataset is None}
    pairs, skipped = paired(folder, list(open_to_names), loose, with_masks)
    found.entries = [entry for entry in found.entries if entry.mask or entry.dataset is not None]
    found.entries += [open_to_names[scan]._replace(mask=mask) for scan, mask in pairs]
    found.skipped += [Skipped(open_to_names.get(path, Entry(path)), why) for path, why in skipped]


def _format(file: Path) -> str | None:
    try:
        return None if file.name == "DICOMDIR" else format_of(file)
    except PermissionError:  # It may be a scan, so it gets a row that says why it was not read.
        return "unreadable"


def _slices_among(formats: dict[Path, str]) -> list[Path]:
    """The files that are slices of one volume. TIFFs are judged by the first that opens."""
    pictures, tiffs = (
        sorted(f for f in formats if formats[f] == kind) for kind in ("pictures", "tiff")
    )
    verdicts = (verdict for verdict in map(_is_one_slice, tiffs) if verdict is not None)
    return pictures + tiffs if len(tiffs) > 1 and next(verdicts, False) else pictures


def _is_one_slice(file: Path) -> bool | None:
    import tifffile

    try:
        with tifffile.TiffFile(file) as tiff:
            return not tiff.pages.is_multipage and len(tiff.series[0].shape) == len(
                tiff.pages.first.shape
            )
    except Exception:  # A damaged file is no evidence, and reading it will say what is wrong.
        return None


def files_by_series(folder: Path) -> dict[str, list[str]]:
    """By UID, the files of each DICOM series in or below a folder, relative to it."""
    files = defaultdict[str, list[str]](list)
    for entry in _volumes(folder, True)[0].entries:
        if entry.series:
            below = entry.path.relative_to(folder)
            files[entry.series.uid] += [str(below / name) for name in entry.files or [""]]
    return files


def parts_of(path: Path, is_nested: bool = False) -> Iterator[Path]:
    """The files whose change may change a volume. A nested one may lie in the folders below."""
    if path.is_dir():
        yield from (
            sorted(path.rglob("*"))
            if is_zarr(path)
            else files_below(path)
            if is_nested
            else files_in(path)
        )
        return
    yield from filter(None, [path, header_beside(path)])
    if path.suffix.lower() in _DETACHED_HEADERS:
        yield from filter(Path.is_file, _voxel_files(path))


def _voxel_files(header: Path) -> list[Path]:
    if header.suffix.lower() == ".mhd":
        from gpuvoltex.io.formats.metaimage import header_of

        return header_of(header)[1]
    names = [header.with_suffix(".img").name]
    for line in header.read_bytes()[:65536].decode("latin-1").splitlines():
        if line.lower().startswith(("data file", "datafile")):
            names.append(line.partition(":")[2].strip())
    return [header.parent / name for name in names]
