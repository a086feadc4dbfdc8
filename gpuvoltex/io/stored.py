"""An image as its file holds it, before any of it is read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.orientation import Affine

_MILLIMETRES = {
    **dict.fromkeys(["m", "meter"], 1e3),
    **dict.fromkeys(["cm", "centimeter"], 10.0),
    **dict.fromkeys(["mm", "millimeter"], 1.0),
    **dict.fromkeys(["um", "µm", "μm", "\\u00B5m", "micron", "microns", "micrometer"], 1e-3),
    **dict.fromkeys(["nm", "nanometer"], 1e-6),
    **dict.fromkeys(["Å", "angstrom"], 1e-7),
}


def in_millimetres(unit: object, otherwise: float = np.nan) -> float:
    return _MILLIMETRES.get(str(unit), otherwise)


@dataclass(frozen=True)
class Stored:
    data: Any
    """Has a shape and a dtype, and reads what an index of ints and slices asks for."""
    axes: str | None
    """A letter for each axis: z, y, x, c (channel), t (time); None if the file does not say."""
    affine: Affine | None = None
    spacing: tuple[float, ...] | None = None
    """Along z, y and x, for a file that gives no orientation. NaN where it is unknown."""
    patient_id: str | None = None


@dataclass(frozen=True)
class Frames:
    """An array whose trailing axes are decoded a frame at a time: pages, slices or files."""

    leading: tuple[int, ...]
    frame_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    decode: Callable[[int], NDArray[Any]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.leading + self.frame_shape

    def __getitem__(self, index: tuple[int | slice, ...]) -> NDArray[Any]:
        across, within = index[: len(self.leading)], index[len(self.leading) :]
        numbers = np.arange(np.prod(self.leading, dtype=int)).reshape(self.leading)[across]
        part_shape = np.broadcast_to(0, self.frame_shape)[within].shape
        block = np.empty(numbers.shape + part_shape, self.dtype)
        for place, number in np.ndenumerate(numbers):
            block[place] = self.decode(int(number))[within]
        return block
