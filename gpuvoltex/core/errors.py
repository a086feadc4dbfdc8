"""The library's own exceptions and warning."""

INFINITE = "it holds infinite values; clip them or make them NaN"


class BackendError(RuntimeError):
    """The backend that was asked for cannot run here."""


class OutputError(ValueError):
    """An output is not ours to write: it holds other work, or another process has it."""


class SampleError(ValueError):
    """One sample cannot be described. The others of its batch may still be."""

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
