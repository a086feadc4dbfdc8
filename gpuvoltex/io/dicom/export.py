"""Sorting the DICOM files of any tree into series, and pairing those with their masks."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gpuvoltex.core.volume import Series
from gpuvoltex.io.dicom.frames import (
    MASK_MODALITIES,
    THROUGH_COLUMNS,
    is_image,
    is_localiser,
    series_of,
)
from gpuvoltex.io.dicom.headers import Header
from gpuvoltex.io.dicom.references import UNTIL_CONTOURS, references_of
from gpuvoltex.io.found import Entry, Found, Skipped

_SCREEN_SAVES = {"SCREEN SAVE", "SCREENSHOT"}
_NO_IMAGE = "it is not an image"
_AFTER_SERIES_UID = 0x0020000F


@dataclass(slots=True)
class _Part:
    """The files of one series that lie in one folder."""

    folder: Path
    series: Series
    unwanted: str | None
    """Why it is no scan to describe, if so."""
    names: list[str] = field(default_factory=list)
    places: "array[int]" = field(default_factory=lambda: array("q"))
    """A hash of each slice's position."""


class Mask(NamedTuple):
    file: Path
    series: Series
    named: set[str]
    """The UIDs of the series that it refers to."""
    frames_of_reference: set[str]


class Export:
    """Takes files one at a time, and keeps of each little more than its name."""

    def __init__(self, stack: bool = True) -> None:
        self._stack = stack
        self._parts: dict[tuple[object, ...], _Part] = {}
        self._volumes: list[Entry] = []
        self._damaged: dict[Path, str | None] = {}
        self.masks: list[Mask] = []

    def add(self, file: Path) -> None:
        try:
            self._add(file, Header(file, THROUGH_COLUMNS))
        except Exception:  # Reading it will say what is wrong.
            self._damaged[file] = None
            with suppress(Exception):
                self._damaged[file] = Header(file, _AFTER_SERIES_UID).text("SeriesInstanceUID")

    def _add(self, file: Path, header: Header) -> None:
        if header.get("Modality") in MASK_MODALITIES:
            references = references_of(Header(file, UNTIL_CONTOURS))
            self.masks.append(Mask(file, series_of(header), *references))
            return
        unwanted = _why_unwanted(header)
        if not unwanted and (not self._stack or int(header.get("NumberOfFrames") or 1) > 1):
            self._volumes.append(Entry(file, None, series_of(header)))
            return
        folder = file.parent
        key = folder, header.raw("PatientID"), header.raw("SeriesInstanceUID"), unwanted
        if not (part := self._parts.get(key)):
            part = self._parts[key] = _Part(folder, series_of(header), unwanted)
        part.names.append(file.name)
        part.places.append(hash(header.raw("ImagePositionPatient")))

    def found(self) -> Found:
        """Each series, with no mask yet. A localiser counts only where there is nothing else."""
        parts = list(self._parts.values())
        wanted = [part for part in parts if not part.unwanted]
        if not (wanted or self._volumes):
            wanted = [part for part in parts if part.unwanted != _NO_IMAGE]
        in_folder, by_series = defaultdict(list), defaultdict(list)
        for part in wanted:
            in_folder[part.folder].append(part)
            by_series[part.series.patient_id, part.series.uid].append(part)
        with_volumes = {entry.path.parent for entry in self._volumes}
        only = {
            f: own[0] for f, own in in_folder.items() if len(own) == 1 and f not in with_volumes
        }
        found = Found(list(self._volumes))
        for file, uid in self._damaged.items():  # A series must not pass without one of its slices.
            own = [part for part in in_folder.get(file.parent, ()) if part.series.uid == uid]
            if home := next(iter(own), only.get(file.parent)):
                home.names.append(file.name)
            else:
                found.entries.append(Entry(file))
        for own in by_series.values():
            for whole in [own] if _are_one_volume(own) else [[part] for part in own]:
                found.entries.append(_entry_of(whole, len(whole) == 1 and whole[0].folder in only))
        taken = set(map(id, wanted))
        found.skipped = [
            Skipped(_entry_of([p], False), p.unwanted or "", True)
            for p in parts
            if id(p) not in taken
        ]
        return found


def _why_unwanted(header: Header) -> str | None:
    if not (is_image(header) or (header.get("Rows") and is_image(Header(header.file)))):
        return _NO_IMAGE
    if is_localiser(header):
        return "it is a localiser"
    return None if _SCREEN_SAVES.isdisjoint(header.words("ImageType")) else "it is a screen save"


def _are_one_volume(parts: Sequence[_Part]) -> bool:
    """Copies of a series, or several that an anonymiser gave one UID, repeat their positions."""
    places = [set(part.places) for part in parts]
    return bool(parts[0].series.uid) and len(set().union(*places)) == sum(map(len, places))


def _entry_of(parts: Sequence[_Part], has_its_folder: bool) -> Entry:
    series, folder = parts[0].series, Path(os.path.commonpath([part.folder for part in parts]))
    files: list[str] = []
    for part in parts:
        below = part.folder.relative_to(folder)
        files += [str(below / name) for name in part.names] if below.parts else part.names
    if len(files) == 1:
        return Entry(folder / files[0], None, series)
    return Entry(folder, None, series, sorted(files), None if has_its_folder else series.uid)


def drawn_on(
    masks: Sequence[Mask], entries: Sequence[Entry]
) -> Iterator[tuple[Mask, list[int], bool]]:
    """For each mask, which entries it belongs to, and whether it names their series itself.

    One that names none of them goes with the only series in its frame of reference, if any.
    """
    by_uid, by_space = defaultdict(list), defaultdict(list)
    for number, entry in enumerate(entries):
        if entry.series:
            by_uid[entry.series.uid].append(number)
            by_space[entry.series.patient_id, entry.series.frame_of_reference].append(number)
    for mask in masks:
        if named := [n for uid in mask.named for n in by_uid.get(uid, ())]:
            nearness = {n: _nearness(mask, entries[n]) for n in named}
            nearest = max(nearness.values())
            yield mask, [n for n in named if nearness[n] == nearest], True
            continue
        spaces = ((mask.series.patient_id, frame) for frame in mask.frames_of_reference)
        near = [n for space in spaces for n in by_space.get(space, ())]
        yield mask, near if len(near) == 1 else [], False


def _nearness(mask: Mask, entry: Entry) -> tuple[bool, int]:
    """It decides among series with one UID."""
    assert entry.series
    shared = os.path.commonprefix([mask.file.parts, entry.path.parts])  # noqa: RUF071
    return mask.series.patient_id == entry.series.patient_id, len(shared)
