"""Body-weight standardised uptake values (SUV) of PET.

The rules are those of Vácha, Hofheinz, Braune, Löck and Zwanenburg, "Comprehensive Manual for SUV
Computation and Digital Reference Objects for its Verification" (CC BY 4.0).
"""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.valuerep import DT

from gpuvoltex.io.dicom.frames import Frame
from gpuvoltex.io.dicom.headers import Header

UNIT = "SUVbw"
CODES = {"g/ml{SUVbw}": "GML", "{SUVbw}g/ml": "GML", "Bq/ml": "BQML"}
"""The units of real-world value mappings, as the attribute Units would name them."""

_PHILIPS_TO_SUV, _PHILIPS_TO_ACTIVITY, _GE_SCAN_TIME = 0x70531000, 0x70531009, 0x0009100D
_DAY, _EARLY_START = 86_400, 600
"""Seconds. A dynamic scan may start a little before the injection."""
_MOST_HALF_LIVES = 8


class _Unknown(ValueError):
    """Something that the SUV depends on is missing, or cannot be right."""


def factors(frames: Sequence[Frame], unit: str | None) -> NDArray[np.float64]:
    """For each frame, what takes its rescaled values in this unit to SUV."""
    try:
        corrections = frames[0].header.words("CorrectedImage")
        if corrections and "ATTN" not in corrections:
            raise _Unknown("it is not corrected for attenuation")
        return _factors(frames, CODES.get(unit or "", unit))
    except _Unknown as error:
        raise ValueError(
            f"its SUV cannot be computed: {error}; convert=False (--no-convert) reads the values"
            " as they are stored"
        ) from None


def _factors(frames: Sequence[Frame], unit: str | None) -> NDArray[np.float64]:
    header = frames[0].header
    if unit in ("GML", "CM2ML"):
        kind = "BSA" if unit == "CM2ML" else header.get("SUVType") or "BW"
        return np.full(
            len(frames), 1.0 if kind == "BW" else _kilograms(header) / _body_size(header, kind)
        )
    if unit == "CNTS" and all(
        to_suv := [_private_number(f.header, _PHILIPS_TO_SUV) for f in frames]
    ):
        return np.array(to_suv)
    to_activity = np.array([_to_activity(frame, unit) for frame in frames])
    return to_activity * 1e3 * _kilograms(header) / _doses(frames)


def _required(source: Any, keyword: str) -> Any:
    if not (value := source.get(keyword)):
        raise _Unknown(f"{keyword} is missing or 0")
    return value


def _positive(source: Any, keyword: str) -> float:
    if not 0 < (value := float(_required(source, keyword))) < math.inf:
        raise _Unknown(f"{keyword} is {value:g}")
    return value


def _private_text(header: Header, tag: int) -> str:
    value = header.get(tag) or ""
    return value.strip(b"\0 ").decode("latin-1") if isinstance(value, bytes) else str(value)


def _private_number(header: Header, tag: int) -> float:
    return float(_private_text(header, tag) or 0)


def _kilograms(header: Header) -> float:
    weight = _positive(header, "PatientWeight")
    return weight / 1000 if weight > 1000 else weight  # Some type grams.


def _body_size(header: Header, kind: str) -> float:
    """What stood in the place of the weight in kilograms."""
    weight, height = _kilograms(header), _positive(header, "PatientSize")
    height *= 100 if height < 3 else 1  # In centimetres, as some type it.
    if kind == "BSA":
        return 10 * 0.007184 * height**0.725 * weight**0.425
    stoutness, mass_index = (weight / height) ** 2, weight / (height / 100) ** 2
    formulas = {
        "LBM": (1.10 * weight - 120 * stoutness, 1.07 * weight - 148 * stoutness),
        "LBMJAMES128": (1.10 * weight - 128 * stoutness, 1.07 * weight - 148 * stoutness),
        "LBMJANMA": (
            9270 * weight / (6680 + 216 * mass_index),
            9270 * weight / (8780 + 244 * mass_index),
        ),
        "IBW": (48.0 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }
    if kind not in formulas:
        raise _Unknown(f"its SUVType, {kind}, is not known")
    male, female = formulas[kind]
    return {"M": male, "F": female}.get(_required(header, "PatientSex"), (male + female) / 2)


def _to_activity(frame: Frame, unit: str | None) -> float:
    """What takes its values to Bq/ml."""
    header = frame.header
    if unit == "BQML":
        return 1.0
    if unit == "CNTS" and (factor := _private_number(header, _PHILIPS_TO_ACTIVITY)):
        return factor
    if unit not in ("CNTS", "CPS"):
        raise _Unknown(f"its Units are {unit or 'missing'}")
    is_calibrated = "DCAL" in header.words("CorrectedImage")
    factor = 1.0 if is_calibrated else _positive(header, "DoseCalibrationFactor")
    millilitres = (
        math.prod(_required(header, "PixelSpacing")) * _positive(header, "SliceThickness") / 1e3
    )
    return factor / millilitres / (_duration(frame) if unit == "CNTS" else 1)


def _doses(frames: Sequence[Frame]) -> NDArray[np.float64]:
    """For each frame, the becquerels that were left at the time which its values stand for."""
    header = frames[0].header
    tracer = _required(header, "RadiopharmaceuticalInformationSequence")[0]
    dose = _positive(tracer, "RadionuclideTotalDose")
    if 1e4 <= dose < 1e6 and _kilograms(header) > 5:
        raise _Unknown(f"RadionuclideTotalDose is {dose:g}, which suits neither Bq nor MBq")
    dose *= 1e6 if dose < 1e4 else 1
    stated = header.get("DecayCorrectionDateTime")
    correction = header.get("DecayCorrection") or (
        "START" if stated else _required(header, "DecayCorrection")
    )
    if correction == "ADMIN":
        return np.full(len(frames), dose)
    half_life = _positive(tracer, "RadionuclideHalfLife")
    rate = math.log(2) / half_life
    if correction == "NONE":
        moments = [_acquired(frame) + _mean_delay(frame, rate) for frame in frames]
    elif correction == "START":
        moments = [_seconds(str(stated))] * len(frames) if stated else _starts(frames, rate)
    else:
        raise _Unknown(f"its DecayCorrection is {correction}")
    injected = _injected(tracer, min(moments), half_life)
    return dose * np.exp(-rate * (np.array(moments) - injected))


def _starts(frames: Sequence[Frame], rate: float) -> list[float]:
    """The moments that the scanner corrected the decay to."""
    header = frames[0].header
    if (stated := _private_text(header, _GE_SCAN_TIME))[:14].isdecimal() and len(stated) >= 14:
        return [_seconds(stated)] * len(frames)
    acquired = [_acquired(frame) for frame in frames]
    if header.get("SeriesTime"):
        started = _moment(header, "Series")
        if started <= min(acquired) + 1:  # If it is later, processing has changed it.
            return [started] * len(frames)
    offsets = [frame.header.get("FrameReferenceTime") for frame in frames]
    if None in offsets:
        raise _Unknown("SeriesTime is missing or after the scan, and FrameReferenceTime is missing")
    each = zip(frames, acquired, offsets, strict=True)
    return [start + _mean_delay(frame, rate) - offset / 1e3 for frame, start, offset in each]


def _injected(tracer: Any, scanned: float, half_life: float) -> float:
    """Anonymisers often shift or drop one of the dates, so the time of day may have to serve."""
    dated = str(tracer.get("RadiopharmaceuticalStartDateTime") or "")
    longest = _MOST_HALF_LIVES * half_life
    has_time = len(dated) >= len("yyyymmddhhmm")
    if has_time and -_EARLY_START <= scanned - _seconds(dated) <= longest:
        return _seconds(dated)
    if longest > _DAY + half_life * 4:
        raise _Unknown("with so long a half-life, the date of the injection is needed too")
    clock = tracer.get("RadiopharmaceuticalStartTime") or (
        dated[8:] if has_time else _required(tracer, "RadiopharmaceuticalStartTime")
    )
    elapsed = (scanned - _seconds(f"20000101{clock}") + _EARLY_START) % _DAY - _EARLY_START
    if elapsed > longest:
        raise _Unknown(
            f"the injection at {clock} would be {elapsed / 3600:.1f} hours before the scan"
        )
    return scanned - elapsed


def _duration(frame: Frame) -> float:
    return _positive(frame.header, "ActualFrameDuration") / 1e3


def _mean_delay(frame: Frame, rate: float) -> float:
    """From a frame's start to when the count rate equalled its mean."""
    decay = rate * _duration(frame)
    return math.log(decay / -math.expm1(-decay)) / rate


def _acquired(frame: Frame) -> float:
    stated = frame.header.get("AcquisitionDateTime")
    return (
        _seconds(str(stated))
        if stated and not frame.header.get("AcquisitionTime")
        else _moment(frame.header, "Acquisition")
    )


def _moment(header: Header, event: str) -> float:
    days = (header.get(f"{own}Date") for own in (event, "Series", "Acquisition", "Study"))
    return _seconds(f"{next(filter(None, days), '20000101')}{_required(header, f'{event}Time')}")


@lru_cache(256)
def _seconds(moment: str) -> float:
    """Of a date and time, by the local clock."""
    try:
        parsed = DT(moment.replace(":", ""))
        return (
            datetime.combine(parsed.date(), parsed.time()) - datetime(2000, 1, 1)
        ).total_seconds()
    except (ValueError, AttributeError):
        raise _Unknown(f"{moment!r} is not a date and time") from None
