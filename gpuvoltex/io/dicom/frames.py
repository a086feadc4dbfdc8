"""Which files of a folder make one series, and the frames in them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom.uid import UID

from gpuvoltex.core.constants import MAX_FRAMES
from gpuvoltex.core.volume import Series
from gpuvoltex.io.dicom.headers import Header
from gpuvoltex.io.formats import choose

MASK_MODALITIES = "RTSTRUCT", "SEG"
THROUGH_COLUMNS = 0x00280012
"""A header that is read until this tag tells the file's series, its kind and its size."""
_PHILIPS_EXTRAS = "XX_", "PS_", "DIRFILE"


@dataclass(frozen=True)
class Frame:
    header: Header
    index: int
    groups: tuple[Any, ...]
    """Its own functional groups and then the shared ones, if the file has such."""

    def find(self, group: str | None, keyword: str) -> Any:
        """An attribute from a functional group, or from the header."""
        for groups in self.groups:
            for item in (groups.get(group) or ()) if group else [groups]:
                if (value := item.get(keyword)) is not None:
                    return value
        return self.header.get(keyword)


def count_frames(header: Header) -> int:
    count = int(header.get("NumberOfFrames") or 1)
    if not 0 < count <= MAX_FRAMES:
        raise ValueError(
            f"{header.file.name} has {count:,} frames, and the limit is {MAX_FRAMES:,}"
        )
    return count


def frames_in(header: Header) -> list[Frame]:
    count, own = count_frames(header), header.get("PerFrameFunctionalGroupsSequence") or ()
    shared = tuple(header.get("SharedFunctionalGroupsSequence") or ())
    if 0 < len(own) < count:
        raise ValueError(f"{header.file.name} has {count} frames, but describes only {len(own)}")
    return [Frame(header, n, (own[n], *shared) if own else shared) for n in range(count)]


def series_of(header: Header) -> Series:
    described = "PatientID Modality SeriesDescription SeriesInstanceUID FrameOfReferenceUID"
    patient, modality, description, uid, frame = map(header.text, described.split())
    return Series(patient, modality, description, uid, frame)


def is_localiser(header: Header) -> bool:
    return "LOCALIZER" in header.words("ImageType")


def is_image(header: Header) -> bool:
    """Whether it is a picture of the patient. Refuses one that is cut short."""
    if header.get("Modality") in MASK_MODALITIES:
        return False
    if header.get("Rows") and not header.file.name.upper().startswith(_PHILIPS_EXTRAS):
        return header.pixels is not None or not _kind_of(header).is_private
    kind = _kind_of(header)
    if not header.get("Rows") and (not kind or "Image Storage" in kind.name):
        raise ValueError(f"{header.file.name} is truncated or not DICOM")
    return bool(header.get("Rows")) and "Image Storage" in kind.name


def _kind_of(header: Header) -> UID:
    return UID(header.get("SOPClassUID") or header.get("MediaStorageSOPClassUID") or "")


def one_series(files: Iterable[Path], wanted: str | None) -> list[Header]:
    """The headers of the only image series among these files, or of the one with this UID."""
    series: defaultdict[str, dict[object, Header]] = defaultdict(dict)
    localisers: defaultdict[str, dict[object, Header]] = defaultdict(dict)
    mask = None
    for header in map(Header, files):
        if is_image(header):
            # A second copy of a file, as "1 (copy).dcm", is the same slice and not a later one.
            identity = (
                header.raw("SOPInstanceUID") or header.file,
                header.raw("ImagePositionPatient"),
            )
            uid = header.text("SeriesInstanceUID")
            (localisers if is_localiser(header) else series)[uid][identity] = header
        elif header.get("Modality") in MASK_MODALITIES:
            mask = header.get("Modality")
    if mask and not (series or localisers):
        raise ValueError(
            f"it is a DICOM {mask}, which marks regions of a scan; give it as the mask"
        )
    candidates = series if series and wanted not in localisers else localisers | series
    found = {}
    for uid, members in candidates.items():
        first = next(iter(members.values()))
        found[uid] = (
            f"{first.get('SeriesDescription') or first.get('Modality')}, {len(members)} files"
        )
    return list(candidates[choose(wanted, found, "image series")].values())
