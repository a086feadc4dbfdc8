"""What to read for each input of an extraction, from paths, folders, manifests and volumes."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.core.arrays import as_array, to_host
from gpuvoltex.core.constants import MAX_INPUTS
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.volume import Volume
from gpuvoltex.descriptors.inputs import MaskedScan, Unread
from gpuvoltex.io import manifests
from gpuvoltex.io.discovery import parts_of, volumes_in
from gpuvoltex.io.pairing import paired
from gpuvoltex.io.reading import read, read_header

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

    @property
    def device(self) -> int | None:
        return self.source.device if isinstance(self.source, Volume) else None

    def load(self, max_memory: int | str | None) -> Volume:
        if self.source is None:
            raise ValueError("its path is empty")
        if isinstance(self.source, Volume):
            return self.source
        return read(self.source, max_memory=max_memory, **self.options)

    def header(self) -> Volume:
        if not isinstance(self.source, Path):
            return self.load(None)
        choices = {
            n: self.options[n] for n in ("dataset", "axes", "channel", "time") if n in self.options
        }
        return replace(read_header(self.source, **choices), mask=self.options.get("mask"))

    def key(self) -> str:
        """The same for the same request in any run."""
        what = str(self.source) if isinstance(self.source, Path) else self.name
        return repr((what, sorted((name, str(value)) for name, value in self.options.items())))

    def files(self) -> list[Path]:
        return [path for path in (self.source, self.options.get("mask")) if isinstance(path, Path)]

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
            if not all(parts := [parts_of(path) for path in self.files()]):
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


@dataclass
class Cohort:
    jobs: list[Job] = field(default_factory=list)
    manifests: list[Path] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def digest(self) -> str:
        identities = sorted({job.identity() for job in self.jobs})
        return hashlib.sha256("\n".join(identities).encode()).hexdigest()

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for job in self.jobs for name in job.cells))


def cohort_of(source: Any, options: Mapping[str, Any], searched: bool = False) -> Cohort:
    """`options` are keywords of `read` for every input; a manifest's own cells go before them.

    If the source was `searched` already, a folder in it is one volume.
    """
    options = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    shown: dict[str, str] = {
        name: str(options[name]) for name in ("mask", "channel", "time") if name in options
    }
    if "mask" in options:
        if not isinstance(options["mask"], str | os.PathLike):
            raise TypeError("mask must be a path; give an array as gpuvoltex.Volume(array, mask)")
        options["mask"] = _absolute(options["mask"])
    cohort = Cohort()
    for number, item in enumerate(_items(source)):
        found = (
            [_file_job(item, item, options)]
            if searched
            else _jobs_of(item, number, options, cohort)
        )
        for job in found:
            if len(cohort.jobs) == MAX_INPUTS:
                raise ValueError(f"there are more inputs than the limit of {MAX_INPUTS:,}")
            filled = {name: job.cells.get(name) or text for name, text in shown.items()}
            cohort.jobs.append(replace(job, cells={**job.cells, **filled}) if shown else job)
    if not cohort.jobs:
        raise ValueError("no volume was found in the source")
    return cohort


def _items(source: Any) -> Iterable[Any]:
    if isinstance(source, str | os.PathLike | Volume):
        return [source]
    if hasattr(source, "columns"):
        raise TypeError('save the table as a CSV manifest, or pass its column, as table["path"]')
    if getattr(source, "ndim", 1) not in (1, 4):
        raise ValueError("put a single array in a list, as [volume]")
    return source


def _absolute(path: str | os.PathLike[str]) -> Path:
    """The same from any working folder. A link keeps its own name, which tells its format."""
    folder, name = os.path.split(_expanded(path))
    return (
        Path(folder, name).resolve()
        if name in ("", ".", "..")
        else Path(os.path.realpath(folder), name)
    )


def _expanded(path: str | os.PathLike[str]) -> Path:
    """The home of an unknown user stays as typed, and is then a file that is not found."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _jobs_of(item: Any, number: int, options: Mapping[str, Any], cohort: Cohort) -> Iterator[Job]:
    if not isinstance(item, str | os.PathLike):
        if unusable := sorted(set(options) - {"mask_label"}):
            raise ValueError(f"{unusable[0]} applies to files, but sample {number} is in memory")
        volume = item if isinstance(item, Volume) else Volume(item)
        if options and volume.mask_label is None:
            volume = replace(volume, **options)
        yield Job(volume, {}, {"path": ""}, f"sample {number}")
        return
    if isinstance(item, MaskedScan):
        yield _file_job(item, item, options)
        return
    path = _expanded(item)
    if path.suffix.lower() in manifests.SUFFIXES and not path.is_dir():
        cohort.manifests.append(path)
        yield from _jobs_in(path, options)
        return
    if not path.is_dir():
        yield _file_job(path, item, options)
        return
    volumes = [found for found in volumes_in(path) if _absolute(found) != options.get("mask")]
    found = paired(path, volumes, with_masks="mask" not in options)
    cohort.cautions += found.cautions
    for scan, mask in found.pairs:
        yield _file_job(
            MaskedScan(scan, mask) if mask else scan, item if scan == path else scan, options
        )


def _file_job(
    path: Path | MaskedScan, shown: str | os.PathLike[str], options: Mapping[str, Any]
) -> Job:
    cells = {"path": os.fspath(shown)}
    if isinstance(path, MaskedScan) and "mask" not in options:
        options, cells["mask"] = {**options, "mask": _absolute(path.mask)}, os.fspath(path.mask)
    return Job(_absolute(path), options, cells, cells["path"])


def _jobs_in(path: Path, options: Mapping[str, Any]) -> Iterator[Job]:
    manifest, folder = manifests.read_manifest(path), path.absolute().parent
    for line, row in zip(manifest.lines, manifest.rows, strict=True):
        own: dict[str, Any] = {"mask": _beside(folder, row["mask"])} if row.get("mask") else {}
        for name in ("mask_label", "channel", "time"):
            if text := row.get(name):
                own[name] = whole_numbers_in(
                    text, f"{name} in row {line} of {path}", name == "mask_label"
                )
        row.pop("mask_label", None)
        source = _beside(folder, row["path"]) if row["path"] else None
        yield Job(source, {**options, **own}, row, row["path"] or f"row {line} of {path}")


def _beside(folder: Path, typed: str) -> Path:
    """A manifest written on Windows has backslashes."""
    return _absolute(folder / _expanded(typed.replace("\\", "/")))


def whole_numbers_in(text: str, what: str, several: bool) -> int | tuple[int, ...]:
    """From "2", from "2.0" as pandas writes it, or with `several` from "1 2", "1;2" or "1+2"."""
    parts = re.split(r"[\s,;+]+", re.sub(r"[.,]0+\b", "", text.strip("[]() ")))
    if not all(re.fullmatch(r"-?\d{1,20}", part) for part in parts) or (
        len(parts) > 1 and not several
    ):
        raise ValueError(f'{what} must be a whole number{", or several" * several}, not "{text}"')
    return tuple(map(int, parts)) if len(parts) > 1 else int(parts[0])
