"""One input of an extraction: how to read it, and how to know it again in a later run."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import as_array, to_host
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.volume import Series, Volume
from gpuvoltex.descriptors.inputs import Unread
from gpuvoltex.io.discovery import parts_of
from gpuvoltex.io.reading import read_header, read_with_refusals

_UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class Job(Unread):
    """One input. It gives a row for each label of its mask."""

    source: Path | Volume | None
    """An absolute path, so that it means the same to any worker; None for an empty cell."""
    options: Mapping[str, Any]
    """Keywords of `read`."""
    cells: Mapping[str, str]
    """What the table repeats: `path` as it was given, and a manifest's other columns."""
    name: str
    series: Series | None = None
    slices: Sequence[str] = ()
    """What a search found of a DICOM series: its header, and its files relative to `source`."""

    @property
    def device(self) -> int | None:
        return self.source.device if isinstance(self.source, Volume) else None

    def load(self, reading: Mapping[str, Any]) -> Volume:
        if self.source is None:
            raise ValueError("its path is empty")
        if isinstance(self.source, Volume):
            return self.source
        return read_with_refusals(self.source, files=self.slices, **{**reading, **self.options})

    def header(self) -> Volume:
        if not isinstance(self.source, Path):
            return self.load({})
        choices = {
            n: self.options[n] for n in ("dataset", "axes", "channel", "time") if n in self.options
        }
        return replace(
            read_header(self.source, files=self.slices, **choices), mask=self.options.get("mask")
        )

    def key(self) -> str:
        """The same for the same request in any run."""
        what = str(self.source) if isinstance(self.source, Path) else self.name
        return repr((what, sorted((name, str(value)) for name, value in self.options.items())))

    def files(self) -> list[Path]:
        return [path for path in (self.source, self.options.get("mask")) if isinstance(path, Path)]

    def _parts_of(self, path: Path) -> list[Path]:
        if path is self.source and self.slices:
            return [path / name for name in self.slices]
        return list(parts_of(path, path is self.source and "dataset" in self.options))

    @property
    def is_unreachable(self) -> bool:
        return self.fingerprint == _UNREACHABLE

    def identity(self) -> str:
        """A file is known by its place, and an array in memory by its content."""
        return self.fingerprint if isinstance(self.source, Volume) else self.key()

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the input does. It is taken before reading, so no change goes unseen."""
        digest = hashlib.blake2b(digest_size=16)
        try:
            if isinstance(volume := self.source, Volume):
                digest.update(repr((volume.spacing, volume.affine, volume.mask_label)).encode())
                for data in (volume.array, volume.mask, getattr(volume.array, "mask", None)):
                    array = np.atleast_1d(to_host(as_array(False if data is None else data, "it")))
                    digest.update(repr((array.shape, array.dtype)).encode())
                    for planes in sweep(array):
                        digest.update(np.ascontiguousarray(array[planes]).data)
            if not all(parts := [self._parts_of(path) for path in self.files()]):
                return _UNREACHABLE
            for part in chain.from_iterable(parts):
                found = part.stat()
                digest.update(
                    repr((part.name, found.st_size, found.st_mtime_ns, found.st_ctime_ns)).encode()
                )
        except OSError:
            return _UNREACHABLE
        except (TypeError, ValueError):  # Reading it will fail too, and say why.
            return "unreadable"
        return digest.hexdigest()
