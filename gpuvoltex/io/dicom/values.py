"""From a series' stored pixels to its values, and their unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels import apply_color_lut, apply_modality_lut

from gpuvoltex.io.dicom import suv
from gpuvoltex.io.dicom.frames import Frame
from gpuvoltex.io.dicom.pixels import PixelReader

_NO_UNIT = None, "", "US", "1", "no units", "NO UNITS"
"""US stands for unspecified, and 1 is the code for no unit."""


class Values:
    """With `convert`: PET in SUV, real-world values, palettes applied, and white as the highest."""

    def __init__(self, frames: Sequence[Frame], convert: bool) -> None:
        self._frames, self._pixels, header = frames, PixelReader(), frames[0].header
        self._scalings = np.array([_scaling(frame) for frame in frames])
        self._mappings = [_mappings(frame) if convert else [] for frame in frames]
        self.unit = _unit_of(frames[0], self._mappings[0])
        photometric = header.get("PhotometricInterpretation") if convert else None
        self._has_palette = photometric == "PALETTE COLOR"
        self._inverts = photometric == "MONOCHROME1" and self.unit is None
        self._factors = None
        if convert and header.get("Modality") == "PT":
            if header.get("Units"):  # The scanner's own statement goes before any mapping.
                self._mappings, self.unit = [[] for _ in frames], header.get("Units")
            self._factors, self.unit = suv.factors(frames, self.unit), suv.UNIT
        self.channels = (3,) if self._has_palette or header.get("SamplesPerPixel") > 1 else ()
        is_mapped = self._factors is not None or any(self._mappings)
        self.is_converted = is_mapped or self._has_palette or self._inverts
        self.dtype = np.dtype(np.float64) if is_mapped else self._least_dtype()

    def _least_dtype(self) -> np.dtype[Any]:
        """The smallest that holds the rescaled values exactly, and NaN if there is padding."""
        headers, scalings = [frame.header for frame in self._frames], self._scalings
        if self._has_palette:
            return np.dtype(np.uint16)
        if (
            (scalings % 1).any()
            or not headers[0].get("BitsStored")
            or headers[0].raw("ModalityLUTSequence")
        ):
            return np.dtype(np.float64)
        levels = 2 ** max(header.get("BitsStored") for header in headers)
        signed = any(header.get("PixelRepresentation") for header in headers)
        ends = (
            np.outer(scalings[:, 0], [-levels // 2 if signed else 0, levels - 1]) + scalings[:, 1:]
        )
        if any(header.get("PixelPaddingValue") is not None for header in headers):
            return np.dtype(np.float32 if abs(ends).max() <= 2**24 else np.float64)
        fitting = (
            kind
            for kind in (np.uint8, np.uint16, np.int16, np.int32)
            if np.iinfo(kind).min <= ends.min() and ends.max() <= np.iinfo(kind).max
        )
        return np.dtype(next(fitting, np.float64))

    def of(self, number: int) -> NDArray[Any]:
        """Those of one frame."""
        header, stored = self._frames[number].header, self._pixels.stored(self._frames[number])
        if self._has_palette:
            return apply_color_lut(stored, header.dataset)[..., :3]
        values = stored
        if self._inverts:
            top = -1 if header.get("PixelRepresentation") else 2 ** header.get("BitsStored") - 1
            values = stored.dtype.type(top) - stored
        if self._mappings[number]:
            values = _mapped(values, self._mappings[number])
        elif header.raw("ModalityLUTSequence"):
            values = apply_modality_lut(values, header.dataset).astype(self.dtype)
        else:
            slope, intercept = self._scalings[number].tolist()
            values = _rescaled(values, slope, intercept, self.dtype)
        if self._factors is not None:
            values *= self._factors[number]
        if (padding := header.get("PixelPaddingValue")) is not None:
            limit = header.get("PixelPaddingRangeLimit")
            # Scanners write -2000 as 63536 and the reverse, so read it as the pixels are read.
            ends = np.array([padding, padding if limit is None else limit]).astype(stored.dtype)
            values[(ends.min() <= stored) & (stored <= ends.max())] = np.nan
        return values


def _scaling(frame: Frame) -> tuple[float, float]:
    slope = frame.find("PixelValueTransformationSequence", "RescaleSlope")
    intercept = frame.find("PixelValueTransformationSequence", "RescaleIntercept")
    dose = frame.header.get("DoseGridScaling")
    return float(dose or slope or 1), 0.0 if dose else float(intercept or 0)


def _rescaled(
    stored: NDArray[Any], slope: float, intercept: float, dtype: np.dtype[Any]
) -> NDArray[Any]:
    """Whole numbers may wrap around on the way, but the type holds the result."""
    values = stored.astype(dtype)
    factor, offset = np.array([slope, intercept], float if dtype.kind == "f" else int).astype(dtype)
    if slope != 1:
        values *= factor
    if intercept:
        values += offset
    return values


def _mappings(frame: Frame) -> list[Any]:
    """The real-world value mappings to apply. Several may each cover a part of the range."""
    found = list(frame.find(None, "RealWorldValueMappingSequence") or ())
    units = list(dict.fromkeys(map(_unit_in, found)))
    if len(units) > 1:
        units = [*filter(suv.CODES.__contains__, units)][:1] or units
    if len(units) > 1:
        raise ValueError(
            f"its values map to several units, {units}, and any could be meant; with convert=False"
            " (--no-convert) none is applied"
        )
    return [mapping for mapping in found if _unit_in(mapping) in units]


def _unit_in(mapping: Any) -> str | None:
    codes = mapping.get("MeasurementUnitsCodeSequence")
    return codes[0].get("CodeValue") if codes else None


def _mapped(stored: NDArray[Any], mappings: Sequence[Any]) -> NDArray[np.float64]:
    """A stored value that no mapping covers has no real-world value, and becomes NaN."""
    values = np.full(stored.shape, np.nan)
    for mapping in mappings:
        first, last = (
            mapping.get(
                f"RealWorldValue{end}ValueMapped",
                mapping.get(f"DoubleFloatRealWorldValue{end}ValueMapped", far),
            )
            for end, far in (("First", -np.inf), ("Last", np.inf))
        )
        covered = (first <= stored) & (stored <= last)
        if table := mapping.get("RealWorldValueLUTData"):
            values[covered] = np.atleast_1d(table)[stored[covered].astype(int) - first]
        else:
            slope, intercept = mapping.RealWorldValueSlope, mapping.RealWorldValueIntercept
            values[covered] = stored[covered].astype(float) * slope + intercept
    return values


def _unit_of(frame: Frame, mappings: Sequence[Any]) -> str | None:
    get = frame.header.get
    stated = (
        _unit_in(mappings[0]) if mappings else None,
        get("Units"),
        get("DoseUnits"),
        frame.find("PixelValueTransformationSequence", "RescaleType"),
        "HU" if get("Modality") == "CT" else None,
    )
    unit = next((unit for unit in stated if unit not in _NO_UNIT), None)
    return "HU" if unit == "[hnsf'U]" else unit and str(unit)
