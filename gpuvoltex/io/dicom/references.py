"""What a DICOM RTSTRUCT or SEG names: its structures, and the series that it was drawn on."""

from typing import Any

from gpuvoltex.core.volume import Volume
from gpuvoltex.io.dicom.headers import Header

UNTIL_CONTOURS = 0x30060030
"""A header that is read until this tag has its references, but no contours or frames."""


def references_of(header: Header) -> tuple[set[str], set[str]]:
    """The UIDs of the series that it names, and of their frames of reference."""
    spaces = list(header.get("ReferencedFrameOfReferenceSequence") or ())
    studies = _items(spaces, "RTReferencedStudySequence")
    series = _items(studies, "RTReferencedSeriesSequence") or header.get("ReferencedSeriesSequence")
    named = {str(item.get("SeriesInstanceUID") or "") for item in series or ()}
    frames = {str(item.get("FrameOfReferenceUID") or "") for item in spaces or [header]}
    return named - {""}, frames - {""}


def _items(parents: list[Any], keyword: str) -> list[Any]:
    return [item for parent in parents for item in parent.get(keyword) or ()]


def structure_names(header: Header) -> dict[int, str]:
    """By their numbers. A label map's background is none of them."""
    rois, segments = (
        header.get(f"{kind}Sequence") or () for kind in ("StructureSetROI", "Segment")
    )
    names = {int(roi.ROINumber): str(roi.get("ROIName") or "") for roi in rois}
    names |= {int(one.SegmentNumber): str(one.get("SegmentLabel") or "") for one in segments}
    is_label_map = header.get("SegmentationType") == "LABELMAP"
    background = (0, header.get("PixelPaddingValue")) if is_label_map else ()
    return {number: name for number, name in names.items() if number not in background}


def is_drawn_on(header: Header, image: Volume) -> bool | None:
    """Whether it names this image's series; None if either has no UID. Refuses another space."""
    if not image.is_oriented:
        raise ValueError(
            "it places its regions in the patient, and the image does not say where it lies"
        )
    series, frames = references_of(header)
    if not image.series:
        return None
    if image.series.uid in series:
        return True
    if frames and image.series.frame_of_reference not in (*frames, ""):
        raise ValueError(
            f"it was drawn on another scan: its frame of reference is {min(frames)}, and the"
            f" image's is {image.series.frame_of_reference}"
        )
    return False if series else None
