"""The library's own exceptions and warning."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

INFINITE = "it holds infinite values; clip them or make them NaN"
EMPTY_MASK = "the mask is empty"


class BackendError(RuntimeError):
    """The backend that was asked for cannot run here."""


class OutputError(ValueError):
    """An output is not ours to write: it holds other work, or another process has it."""


class SampleError(ValueError):
    """One sample cannot be described. The others of its batch may still be."""

    causes: dict[int, str] | None = None
    """Of all the samples that fail so, by their places in the batch, if those are known."""

    def __init__(self, sample: str, cause: str, number: int | None = None) -> None:
        """`number` is the sample's place among those of the call."""
        super().__init__(sample, cause, number)
        self.sample, self.cause, self.number = sample, cause, number

    def __str__(self) -> str:
        return f"{self.sample}: {self.cause}"


class EmptyRegion(SampleError):
    """Preprocessing left no voxel. That is a result, of NaN, and not a failure."""


class TextureWarning(UserWarning):
    """A result follows its definition, but is NaN or unlikely to be what was meant."""


def refuse(
    names: Sequence[str],
    faulty: NDArray[np.bool_],
    cause: str | Callable[[int], str],
    kind: type[SampleError] = SampleError,
    start: int = 0,
) -> None:
    """Raise for the first faulty sample, if any. They lie from place `start` on in their batch."""
    if not faulty.any():
        return
    places = np.flatnonzero(faulty).tolist()
    causes = {start + n: cause if isinstance(cause, str) else cause(n) for n in places}
    error = kind(names[places[0]], causes[start + places[0]])
    error.causes = causes
    try:
        raise error
    finally:
        del error  # Or a cycle through this frame would keep the batch's arrays.
