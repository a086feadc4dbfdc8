"""Telling a folder's scans from their masks, and from our own results, by the files' names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpuvoltex.core.constants import HARALICK
from gpuvoltex.filters.spelling import names_a_filtered_image
from gpuvoltex.io.formats import stem_of

_MASK_WORDS = set(
    "mask masks label labels labelmap labelstr labelsts seg segs segm segmentation segmentations"
    " roi rois voi gt".split()
)
_IMAGE_WORDS = set(
    "image images imagestr imagests img imaging scan scans volume volumes vol 0000".split()
)

Words = tuple[str, ...]
_OF_FAMILIES = "stat_", "ih_", "cm_", "rlm_", "szm_", "ngt_", "ngl_"


class _Name(NamedTuple):
    """A path below the searched folder, less the words that only say what kind of file it is."""

    folders: Words
    stem: Words
    is_mask: bool

    @classmethod
    def of(cls, relative: Path) -> "_Name":
        folders, stem = (
            re.findall(r"[^\W\d_]+|\d+", text.casefold())
            for text in (relative.parent.as_posix(), stem_of(relative))
        )
        kinds = _MASK_WORDS | _IMAGE_WORDS
        own_folder = set(re.findall(r"[^\W\d_]+|\d+", relative.parent.name.casefold()))
        return cls(
            tuple(word for word in folders if word not in kinds),
            tuple(word for word in stem if word not in kinds),
            not _MASK_WORDS.isdisjoint(stem) or bool(own_folder and own_folder <= _MASK_WORDS),
        )


Pairs = list[tuple[Path, Path | None]]


def paired(
    folder: Path, volumes: Sequence[Path], dicom_masks: Sequence[Path] = (), with_masks: bool = True
) -> tuple[Pairs, list[tuple[Path, str]]]:
    """Each scan with each of its masks, and what was left out, with the reason.

    If no volume is named like a scan, all are scans.
    """
    names = {
        path: _Name.of(path.relative_to(folder))
        for path in (*volumes, *dicom_masks)
        if path != folder
    }
    results = {path for path in volumes if path in names and _is_our_result(path)}
    masks = {p: names[p] for p in volumes if p in names and names[p].is_mask and p not in results}
    scans = [path for path in volumes if path not in results and path not in masks]
    loose = [(mask, "the series that it refers to was not found") for mask in dicom_masks]
    if not scans:
        return [(path, None) for path in masks or volumes], loose

    masks_of: dict[Path, list[Path]] = {}
    if with_masks:
        named_scans = {scan: names[scan] for scan in scans if scan in names}
        by_name = {mask: names[mask] for mask in dicom_masks if names[mask].is_mask}
        masks_of = _masks_of(named_scans, masks | by_name)
        masks_of = _folders_of_structures(folder, names, named_scans, masks_of) | masks_of
    used = {mask for own in masks_of.values() for mask in own}
    no_mask: list[Path | None] = [None]
    pairs = [
        (scan, mask)
        for scan in scans
        if scan.parent not in used
        for mask in masks_of.get(scan) or no_mask
    ]
    skipped = [(path, "it is named like a result of gpuvoltex") for path in sorted(results)]
    skipped += [(mask, "it is named like a mask") for mask in masks if mask.parent not in used]
    return pairs, [(path, why) for path, why in skipped + loose if path not in used]


def _folders_of_structures(
    root: Path, names: dict[Path, _Name], scans: dict[Path, _Name], masks_of: dict[Path, list[Path]]
) -> dict[Path, list[Path]]:
    """The scans whose mask is a folder with a file for each organ, as TotalSegmentator writes."""
    taken = {path.parent for scan, masks in masks_of.items() for path in (scan, *masks)} | {root}
    folders = {
        path.parent: _Name.of(path.parent.relative_to(root))
        for path, name in names.items()
        if path.parent not in taken and len("".join(name.stem)) > 2 and "".join(name.stem).isalpha()
    }
    folders = {path: name for path, name in folders.items() if name.is_mask}
    others = {
        scan: name
        for scan, name in scans.items()
        if scan.parent not in folders and scan not in masks_of
    }
    # A folder that is only called "masks" may hold those of any scans, unless it lies beside one.
    return {
        scan: own
        for scan, matches in _masks_of(others, folders).items()
        if (own := [one for one in matches if folders[one].stem or one.parent == scan.parent])
    }


def _is_our_result(path: Path) -> bool:
    """A volume of classes is named for its scan, and maps lie beside their preview."""
    stem = stem_of(path)
    if _names_a_map(stem) and (path.parent / "preview.png").exists():
        return True
    if stem in HARALICK:
        return path.parent.name.endswith("maps")
    cuts = (n for n, letter in enumerate(stem) if letter == "_" and _names_a_map(stem[n + 1 :]))
    return stem.endswith(("_classes", "_habitats")) or any(
        path.with_name(f"{stem[:n]}.png").exists() for n in cuts
    )


def _names_a_map(text: str) -> bool:
    return text in HARALICK or text.startswith(_OF_FAMILIES) or names_a_filtered_image(text)


def _masks_of(scans: dict[Path, _Name], masks: dict[Path, _Name]) -> dict[Path, list[Path]]:
    """A mask has its scan's name, or the start of it, or that name with an organ's after it."""
    named, starting = defaultdict(list), defaultdict(list)
    for scan, (folders, stem, _) in scans.items():
        named[folders, stem].append(scan)
        for length in range(len(stem)):
            starting[folders, stem[:length]].append(scan)
    masks_of = defaultdict(list)
    for mask, (folders, stem, _) in masks.items():
        # A name that goes on with a number is another scan's, and a bare "mask" in the searched
        # folder itself could be any scan's.
        longer = [s for s in starting[folders, stem] if not scans[s].stem[len(stem)].isdecimal()]
        if not (folders or stem) and len(longer) > 1:
            longer = []
        shorter = (
            named[folders, stem[:length]]
            for length in reversed(range(len(stem)))
            if not stem[length].isdecimal() and (folders or length)
        )
        for scan in named[folders, stem] or longer or next(filter(None, shorter), []):
            masks_of[scan].append(mask)
    return masks_of
