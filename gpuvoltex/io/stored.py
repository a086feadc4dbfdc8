"""An image as its file holds it, before any of it is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.orientation import Affine
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.core.volume import Series


class Request(NamedTuple):
    """What a format's reader is asked for."""

    dataset: str | None = None
    convert: bool = True
    is_mask: bool = False
    channel: int | None = None
    files: Sequence[str] = ()
    """Those of the series, relative to its folder, if a search has found them already."""


@dataclass(frozen=True)
class Stored:
    data: Any
    """Has a shape and a dtype, and reads what an index of ints and slices asks for."""
    axes: str | None
    """A letter for each axis: z, y, x, c (channel), t (time); None if the file does not say."""
    forms: Sequence[Affine] = ()
    """Its affine, and after it any others by which tools may have placed the same voxels."""
    spacing: tuple[float, ...] | None = None
    """Along z, y and x, as the file states it. NaN where it is unknown."""
    _: KW_ONLY
    is_oriented: bool = True
    """Whether `forms` lead to the patient's axes, and not just to a picture's or a stage's."""
    is_to_scale: bool = True
    """Whether their unit is known."""
    series: Series | None = None
    nifti_fields: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Frames:
    """An array whose trailing axes are decoded a frame at a time: pages, slices or files."""

    leading: tuple[int, ...]
    frame_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    decode: Callable[[int], NDArray[Any]]
    in_threads: bool = False
    """Whether frames are slow to decode, and several may be decoded at once."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.leading + self.frame_shape

    def __getitem__(self, index: tuple[int | slice, ...]) -> NDArray[Any]:
        across, within = index[: len(self.leading)], index[len(self.leading) :]
        numbers = np.arange(np.prod(self.leading, dtype=int)).reshape(self.leading)[across]
        part_shape = np.broadcast_to(0, self.frame_shape)[within].shape
        block = np.empty(numbers.shape + part_shape, self.dtype)
        frames = (threaded_map if self.in_threads else map)(self.decode, numbers.ravel().tolist())
        for place, frame in zip(np.ndindex(numbers.shape), frames, strict=True):
            block[place] = frame[within]
        return block
