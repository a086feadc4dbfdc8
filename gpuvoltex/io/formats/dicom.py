"""DICOM series and multi-frame files, through pydicom: which frames there are, and their values."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.pixels import apply_modality_lut, pixel_array

from gpuvoltex.io.formats import choose, files_in, format_of
from gpuvoltex.io.formats.dicom_geometry import Frame, arrange
from gpuvoltex.io.stored import Frames, Stored

_NOT_A_GRID = {
    "RTSTRUCT": "it is a DICOM RTSTRUCT, which holds contours, not voxels; convert it to a NIfTI or"
    " NRRD mask with dcmrtstruct2nii, plastimatch convert or 3D Slicer",
    "SEG": "it is a DICOM SEG, whose segments may overlap; convert it to a NIfTI or NRRD mask"
    " with dcmqi's segimage2itkimage or 3D Slicer",
}


@contextmanager
def open_stored(path: Path, dataset: str | None) -> Iterator[Stored]:
    frames = [
        Frame(file, header, index)
        for file, header in _one_series(path, dataset)
        for index in range(int(header.get("NumberOfFrames") or 1))
    ]
    header = frames[0].header
    if "MOSAIC" in (header.get("ImageType") or ()):
        raise ValueError("it is a Siemens mosaic; convert it to NIfTI with dcm2niix")
    grid, affine, spacing = arrange(frames)
    ordered = [frame for moment in grid for frame in moment]
    dtype = _value_type(frames)
    channels = (header.SamplesPerPixel,) if header.SamplesPerPixel > 1 else ()
    shape = header.Rows, header.Columns, *channels
    data = Frames((len(grid), len(grid[0])), shape, dtype, lambda n: _values(ordered[n], dtype))
    patient_id = str(header.get("PatientID") or "") or None
    yield Stored(data, "tzyxc"[: len(data.shape)], affine, spacing, patient_id)


def header_of(file: Path) -> Any:
    return pydicom.dcmread(file, stop_before_pixels=True, force=True)


def _one_series(path: Path, dataset: str | None) -> list[tuple[Path, Any]]:
    files = (
        [file for file in files_in(path) if format_of(file) == "dicom"] if path.is_dir() else [path]
    )
    series: defaultdict[str, dict[object, tuple[Path, Any]]] = defaultdict(dict)
    refusal = None
    for file in files:
        header = header_of(file)
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if header.get("Modality") in _NOT_A_GRID:
            refusal = _NOT_A_GRID[header.Modality]
        elif "Rows" in header:
            # A second copy of a file, as "1 (copy).dcm", is the same slice and not a later one.
            identity = header.get("SOPInstanceUID", file), str(header.get("ImagePositionPatient"))
            series[str(header.get("SeriesInstanceUID"))][identity] = file, header
        elif kind is None or "Image" in kind.name:
            raise ValueError(f"{file.name} is truncated or not DICOM")
    if refusal and not series:
        raise ValueError(refusal)
    found = {}
    for uid, members in series.items():
        _, header = next(iter(members.values()))
        about = header.get("SeriesDescription") or header.get("Modality")
        found[uid] = f"{about}, {len(members)} files"
    return list(series[choose(dataset, found, "image series")].values())


def _scaling(frame: Frame) -> tuple[float, float]:
    slope = frame.find("PixelValueTransformationSequence", "RescaleSlope")
    intercept = frame.find("PixelValueTransformationSequence", "RescaleIntercept")
    dose = frame.header.get("DoseGridScaling")
    return float(dose or slope or 1), 0.0 if dose else float(intercept or 0)


def _value_type(frames: list[Frame]) -> np.dtype[Any]:
    """The smallest that holds the rescaled values exactly, and NaN if there is padding."""
    header = frames[0].header
    scalings = np.array([_scaling(frame) for frame in frames])
    if (scalings % 1).any() or "BitsStored" not in header or "ModalityLUTSequence" in header:
        return np.dtype(np.float64)
    levels = 2 ** max(frame.header.BitsStored for frame in frames)
    signed = any(frame.header.PixelRepresentation for frame in frames)
    ends = np.outer(scalings[:, 0], [-levels // 2 if signed else 0, levels - 1]) + scalings[:, 1:]
    if any(frame.header.get("PixelPaddingValue") is not None for frame in frames):
        return np.dtype(np.float32 if abs(ends).max() <= 2**24 else np.float64)
    fitting = (
        kind
        for kind in (np.uint8, np.uint16, np.int16, np.int32)
        if np.iinfo(kind).min <= ends.min() and ends.max() <= np.iinfo(kind).max
    )
    return np.dtype(next(fitting, np.float64))


def _values(frame: Frame, dtype: np.dtype[Any]) -> NDArray[Any]:
    header = frame.header
    try:
        stored = pixel_array(frame.file, index=frame.index)
    except (ValueError, AttributeError, EOFError, RuntimeError, StopIteration) as error:
        raise ValueError(f"the pixels of {frame.file.name} cannot be decoded: {error}") from error
    slope, intercept = _scaling(frame)
    if "ModalityLUTSequence" in header:
        values = apply_modality_lut(stored, header).astype(dtype)
    else:
        values = (stored.astype(np.float64) * slope + intercept).astype(dtype)
    if (padding := header.get("PixelPaddingValue")) is not None:
        limit = header.get("PixelPaddingRangeLimit")
        # Scanners write -2000 as 63536 and the reverse, so read it as the pixels are read.
        ends = np.array([padding, padding if limit is None else limit]).astype(stored.dtype)
        values[(ends.min() <= stored) & (stored <= ends.max())] = np.nan
    return values
