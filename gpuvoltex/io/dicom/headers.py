"""A DICOM file's attributes, each converted by pydicom when it is first wanted.

pydicom takes longer to list a slice's hundred elements than all else that reading it needs. So
for ordinary files, `_list_elements` only notes where each lies. A value that another slice had
already is not converted again.
"""

import mmap
import struct
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom import uid
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

PIXEL_TAGS = {0x7FE00008, 0x7FE00009, 0x7FE00010}
_FIRST_PIXEL_TAG = min(PIXEL_TAGS)
_SYNTAX, _CHARACTER_SET, _SIGNED, _AFTER_META = 0x00020010, 0x00080005, 0x00280103, 0x00030000
_ITEM_GROUP, _ITEM, _UNDEFINED = 0xFFFE, 0xFFFEE000, 0xFFFFFFFF
_LONG_VRS = {vr.encode() for vr in EXPLICIT_VR_LENGTH_32}
_NOT_PLAIN = uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian
_WORTH_KEEPING = 2**12
_explicit, _length = struct.Struct("<HH2sH").unpack_from, struct.Struct("<I").unpack_from

Elements = dict[int, tuple[bytes | None, bytes]]
"""Each tag's value representation, unless that is implicit, and its bytes."""


class Header:
    """The elements of a file that come before the tag `until`, or before the pixels."""

    def __init__(self, file: Path, until: int = _FIRST_PIXEL_TAG) -> None:
        self.file, self._until = file, until
        self._elements: Elements | None = {}
        self.pixels: tuple[int, int] | None = None
        """Where the pixel data starts and its length, if it is stored plainly."""
        try:
            with (
                file.open("rb") as opened,
                mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                self._list(data, self._elements)
        except (ValueError, struct.error, KeyError, RecursionError):
            self._elements = None  # pydicom knows the other encodings, and many writers' faults.

    def _list(self, data: Any, elements: Elements) -> None:
        if data[128:132] != b"DICM":
            raise ValueError
        at = _list_elements(data, 132, True, _AFTER_META, elements)
        syntax = elements[_SYNTAX][1].rstrip(b"\0 ").decode()
        is_explicit = syntax != uid.ImplicitVRLittleEndian
        if syntax in _NOT_PLAIN or is_explicit != data[at + 4 : at + 6].isupper():
            raise ValueError
        at = _list_elements(data, at, is_explicit, self._until, elements)
        if data[at : at + 4] == b"\xe0\x7f\x10\x00":
            start = at + (12 if is_explicit else 8)
            (length,) = _length(data, start - 4)
            self.pixels = None if length == _UNDEFINED else (start, length)

    @cached_property
    def dataset(self) -> Any:
        with self.file.open("rb") as file:
            return pydicom.filereader.read_partial(
                file, lambda tag, *_: tag >= self._until, force=True
            )

    def get(self, keyword: str | int) -> Any:
        """The value, or None if it is missing or empty. Decimal strings become floats."""
        tag = _tag_of(keyword)
        if self._elements is None:
            found = (self.dataset.file_meta if tag < _AFTER_META else self.dataset).get(tag)
            return None if found is None or found.is_empty else found.value
        vr, raw = self._elements.get(tag, (None, b""))
        if not raw:
            return None
        if _is_decimal(tag):
            return decimals(raw)
        context = self._elements.get(_CHARACTER_SET), self._elements.get(_SIGNED)
        return (_converted if len(raw) < _WORTH_KEEPING else _converted.__wrapped__)(
            tag, vr, raw, *context
        )

    def raw(self, keyword: str) -> Any:
        """What tells two files' values apart, with no conversion."""
        if self._elements is None:
            return str(self.get(keyword) or "") or None
        return self._elements.get(_tag_of(keyword), (None, None))[1] or None

    def words(self, keyword: str) -> list[Any]:
        """The values of an attribute that may have none, one or several."""
        return several(self.get(keyword))

    def text(self, keyword: str) -> str:
        return "\\".join(map(str, self.words(keyword)))


def several(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | bytes | int | float) else list(value)


def decimals(raw: bytes) -> Any:
    """One number, a list of them, or None."""
    numbers = (
        list(map(float, raw.strip(b"\0 ").replace(b",", b".").split(b"\\")))
        if raw.strip(b"\0 \\")
        else []
    )
    return numbers if len(numbers) > 1 else numbers[0] if numbers else None


@cache
def _tag_of(keyword: str | int) -> int:
    return keyword if isinstance(keyword, int) else tag_for_keyword(keyword)


@cache
def _is_decimal(tag: int) -> bool:
    return not BaseTag(tag).is_private and dictionary_VR(tag) == "DS"


@lru_cache(1024)
def _converted(tag: int, vr: bytes | None, raw: bytes, character_set: Any, signed: Any) -> Any:
    parts = {_CHARACTER_SET: character_set, _SIGNED: signed, tag: (vr, raw)}
    dataset = pydicom.Dataset(
        {
            BaseTag(own): RawDataElement(
                BaseTag(own),
                part[0] and part[0].decode(),
                len(part[1]),
                part[1],
                0,
                not part[0],
                True,
            )
            for own, part in parts.items()
            if part
        }
    )
    return None if dataset[tag].is_empty else dataset[tag].value


def _list_elements(data: Any, at: int, is_explicit: bool, until: int, found: Elements) -> int:
    """Note the elements from `at` to the tag `until`, a delimiter or the end, and say where."""
    end = len(data)
    while at < end:
        group, element, vr, length = _explicit(data, at)
        tag, start = group << 16 | element, at + 8
        if group == _ITEM_GROUP or not is_explicit:
            vr, (length,) = None, _length(data, at + 4)
        elif vr in _LONG_VRS:
            start, (length,) = at + 12, _length(data, at + 8)
        if tag >= until and tag != _ITEM:
            return at
        if length == _UNDEFINED:  # A sequence or an item, which ends at its delimiter.
            stop = _list_elements(data, start, is_explicit and vr != b"UN", _ITEM + 1, {})
            found[tag], at = (vr, data[start:stop]), stop + 8
        else:
            found[tag], at = (vr, data[start : start + length]), start + length
    if at > end:
        raise ValueError
    return at
