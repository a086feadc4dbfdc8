"""What every filter has: names for its images, a reach, and a form as text."""

from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

from gpuvoltex.backends.packed import Volumes
from gpuvoltex.core.checks import choice, whole_number
from gpuvoltex.core.constants import BOUNDARIES, EVEN_PERIOD, MAX_FILTER_REACH, PERIODIC, WHOLE_SCAN
from gpuvoltex.filters.source import Frame, Source


@dataclass(frozen=True, repr=False)
class Filter:
    """The base of all filters.

    Parameters
    ----------
    boundary : {"mirror", "nearest", "periodic", "zero"}, default "mirror"
        What is read beyond the scan's edges. A mirror repeats the edge voxel.
    dimensions : {2, 3}, optional
        With 2, each acquired slice is filtered alone. That is the default in a descriptor that
        works within slices.
    """

    boundary: str = field(default="mirror", kw_only=True)
    dimensions: int | None = field(default=None, kw_only=True)

    _needs_spacing: ClassVar[bool] = False
    _works_on_whole_scans: ClassVar[bool] = False

    def __post_init__(self) -> None:
        choice("boundary", self.boundary, BOUNDARIES[:EVEN_PERIOD])
        if self.dimensions is not None:
            whole_number("dimensions", self.dimensions, 2, 3)
        self._check()

    @property
    def names(self) -> list[str]:
        """Those of its images, which their columns begin with."""
        raise NotImplementedError

    def _check(self) -> None:
        """Refuse a wrong setting, and give each its one spelling."""

    def _set(self, **settings: Any) -> None:
        vars(self).update(settings)

    def _reach_along(self, spacing: float) -> int:
        """How many voxels of this size it reads to either side."""
        raise NotImplementedError

    def _responses(self, source: Source) -> Iterator[Volumes]:
        """Its images of the boxes, in the order of `names`."""
        raise NotImplementedError

    def _one_by_one(self) -> Sequence["Filter"]:
        """A filter for each of its images."""
        return [self]

    def _in_slices(self) -> Self:
        return self if self.dimensions else replace(self, dimensions=2)

    @property
    def _boundary(self) -> int:
        return BOUNDARIES.index(self.boundary)

    def _reach(self, frame: Frame) -> list[int]:
        """Along z, y and x."""
        axes = frame.axes(self.dimensions)
        reach = [
            self._reach_along(size) * (axis in axes) for axis, size in enumerate(frame.spacing)
        ]
        if max(reach) > MAX_FILTER_REACH:
            raise ValueError(
                f"{self!r} would reach {max(reach):,} voxels of {min(frame.spacing):g} mm, and the"
                f" limit is {MAX_FILTER_REACH:,}; lengths are in millimetres"
            )
        return reach

    def _margin(self, frame: Frame) -> list[int]:
        """How much of the scan around a region it may need."""
        axes, reach = frame.axes(self.dimensions), self._reach(frame)
        is_whole = self._works_on_whole_scans or self._boundary in (PERIODIC, EVEN_PERIOD)
        return [WHOLE_SCAN if is_whole and axis in axes else own for axis, own in enumerate(reach)]

    def _around(self, source: Source) -> Source:
        return source.around(self._reach(source.frame), self._boundary)

    def _settings(self) -> list[tuple[str | None, Any]]:
        """Those that are not defaults. The first has no name if it can go without."""
        own = sorted(fields(self), key=lambda part: bool(part.kw_only))
        return [
            (
                None
                if part.default is MISSING or (part is own[0] and not part.kw_only)
                else part.name,
                value,
            )
            for part in own
            if (value := getattr(self, part.name)) != part.default
        ]

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" if name else repr(value) for name, value in self._settings())
        return f"{type(self).__name__}({', '.join(given)})"

    def __str__(self) -> str:
        """As the command line and settings files have it."""
        given = (
            f"{name}={_as_text(value)}" if name else _as_text(value)
            for name, value in self._settings()
        )
        return ":".join([type(self).__name__.lower(), *given])


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_as_text, value))
    return str(value).removesuffix(".0")


def in_a_name(number: float) -> str:
    return f"{number:g}".replace(".", "p").replace("-", "m")


@dataclass(frozen=True, repr=False)
class Original(Filter):
    """The scan as it is. Its columns keep their plain names.

    Parameters
    ----------
    boundary, dimensions : ignored
        Every filter has them.
    """

    @property
    def names(self) -> list[str]:
        """Just "original"."""
        return ["original"]

    def _reach_along(self, spacing: float) -> int:
        return 0

    def _responses(self, source: Source) -> Iterator[Volumes]:
        yield self._around(source).values
