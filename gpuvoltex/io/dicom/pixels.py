"""The stored pixels of DICOM frames."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels import pixel_array

from gpuvoltex.io.dicom.frames import Frame

_opening = threading.Lock()


class PixelReader:
    """Keeps the latest file that pydicom had to decode, since its other frames will follow."""

    def __init__(self) -> None:
        self._opened = lru_cache(1)(_dataset_and_plugin)

    def stored(self, frame: Frame) -> NDArray[Any]:
        header = frame.header
        try:
            if header.pixels and header.get("SamplesPerPixel") == 1:
                return _plain(frame, *header.pixels)
            return self._decoded(frame)
        except (ValueError, AttributeError, EOFError, RuntimeError, StopIteration) as error:
            raise ValueError(
                f"the pixels of {header.file.name} cannot be decoded: {error}"
            ) from error

    def _decoded(self, frame: Frame) -> NDArray[Any]:
        with _opening:
            dataset, plugin = self._opened(frame.header.file)
        syntax = dataset.file_meta.TransferSyntaxUID
        if dataset.BitsAllocated == 1 and not syntax.is_encapsulated:
            return _unpacked(frame, np.frombuffer(dataset.PixelData, np.uint8))
        return pixel_array(dataset, index=frame.index, decoding_plugin=plugin)


def _dataset_and_plugin(file: Path) -> tuple[Any, str]:
    from gpuvoltex.io.dicom.codecs import plugin_for

    dataset = pydicom.dcmread(file, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, _ = dataset.original_encoding
        plain = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = plain
    return dataset, plugin_for(dataset.file_meta.TransferSyntaxUID)


def _plain(frame: Frame, start: int, length: int) -> NDArray[Any]:
    get = frame.header.get
    shape, allocated = (get("Rows"), get("Columns")), get("BitsAllocated")
    if allocated == 1:
        return _unpacked(frame, np.memmap(frame.header.file, np.uint8, "r", start, length))
    pixels = np.empty(shape, f"<{'i' if get('PixelRepresentation') else 'u'}{allocated // 8}")
    with frame.header.file.open("rb", buffering=0) as file:
        file.seek(start + frame.index * pixels.nbytes)
        if (frame.index + 1) * pixels.nbytes > length or file.readinto(pixels.data) < pixels.nbytes:
            raise ValueError("the file is truncated")
    if unused := allocated - (get("BitsStored") or allocated):  # They may hold anything.
        pixels <<= unused
        pixels >>= unused
    return pixels


def _unpacked(frame: Frame, packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A frame of single bits may start in the middle of a byte."""
    shape = frame.header.get("Rows"), frame.header.get("Columns")
    size = shape[0] * shape[1]
    first, skipped = divmod(frame.index * size, 8)
    bits = np.unpackbits(packed[first : first + size // 8 + 2], bitorder="little")
    return bits[skipped : skipped + size].reshape(shape)
