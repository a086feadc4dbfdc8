"""Telling a folder's scans from their masks, and from our own results, by the files' names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.constants import HARALICK
from gpuvoltex.io.formats import stem_of

_MASK_WORDS = set(
    "mask masks label labels labelmap labelstr labelsts seg segs segm segmentation segmentations"
    " roi rois voi gt".split()
)
_IMAGE_WORDS = set(
    "image images imagestr imagests img imaging scan scans volume volumes vol 0000".split()
)
_OUR_ENDINGS = tuple(f"_{name}" for name in ("classes", *HARALICK))

Words = tuple[str, ...]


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


@dataclass
class Found:
    pairs: list[tuple[Path, Path | None]] = field(default_factory=list)
    """Each scan with its mask. A scan that has several masks is listed with each."""
    cautions: list[str] = field(default_factory=list)


def paired(folder: Path, volumes: Sequence[Path], with_masks: bool = True) -> Found:
    """Sort the volumes that were found in a folder. If none is named like a scan, all are scans."""
    names = {path: _Name.of(path.relative_to(folder)) for path in volumes if path != folder}
    results = {path for path in names if _is_our_result(path)}
    masks = [path for path, name in names.items() if name.is_mask and path not in results]
    scans = [
        path
        for path in volumes
        if path not in results and not (path in names and names[path].is_mask)
    ]
    if not scans:
        return Found([(path, None) for path in masks or volumes])

    masks_of = (
        _masks_of(
            {scan: names[scan] for scan in scans if scan in names}, {m: names[m] for m in masks}
        )
        if with_masks
        else {}
    )
    no_mask: list[Path | None] = [None]
    found = Found([(scan, mask) for scan in scans for mask in masks_of.get(scan) or no_mask])
    used = {mask for _, mask in found.pairs}
    for paths, text in (
        (sorted(results), "left out, being named like results of gpuvoltex"),
        ([mask for mask in masks if mask not in used], "left out, being named like masks"),
        (
            [s for s, mask in found.pairs if mask is None and masks_of],
            "described whole, as no mask has a matching name",
        ),
    ):
        if paths:
            found.cautions.append(f"{listed(paths)}: {text}; a manifest can say otherwise")
    return found


def _is_our_result(path: Path) -> bool:
    """A volume of classes is named for its scan, and maps lie beside their preview."""
    stem = stem_of(path)
    if stem in HARALICK:
        return (path.parent / "preview.png").exists() or path.parent.name.endswith("maps")
    endings = [ending for ending in _OUR_ENDINGS if stem.endswith(ending)]
    previews = (path.with_name(f"{stem.removesuffix(ending)}.png") for ending in endings)
    return endings == ["_classes"] or any(preview.exists() for preview in previews)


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
