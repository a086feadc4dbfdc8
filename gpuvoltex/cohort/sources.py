"""The inputs of an extraction, from paths, folders, manifests and volumes."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from gpuvoltex.cohort.jobs import Job
from gpuvoltex.core.constants import MAX_INPUTS
from gpuvoltex.core.volume import HEADER_COLUMNS, Volume
from gpuvoltex.descriptors.inputs import FoundScan
from gpuvoltex.io import manifests
from gpuvoltex.io.cells import as_typed
from gpuvoltex.io.discovery import files_by_series, search
from gpuvoltex.io.found import Entry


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


def cohort_of(
    source: Any, options: Mapping[str, Any], searched: bool = False, stack: bool = True
) -> Cohort:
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
        item = FoundScan(Entry(item)) if searched and isinstance(item, Path) else item
        found = _jobs_of(item, number, options, cohort, stack)
        for job in found:
            if len(cohort.jobs) == MAX_INPUTS:
                raise ValueError(f"there are more inputs than the limit of {MAX_INPUTS:,}")
            filled = {name: job.cells.get(name) or text for name, text in shown.items()}
            cohort.jobs.append(replace(job, cells={**job.cells, **filled}) if shown else job)
    if not cohort.jobs:
        raise ValueError(". ".join(["no volume was found in the source", *cohort.cautions]))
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


def _jobs_of(
    item: Any, number: int, options: Mapping[str, Any], cohort: Cohort, stack: bool
) -> Iterator[Job]:
    if not isinstance(item, str | os.PathLike):
        if unusable := sorted(set(options) - {"mask_label"}):
            raise ValueError(f"{unusable[0]} applies to files, but sample {number} is in memory")
        volume = item if isinstance(item, Volume) else Volume(item)
        if options and volume.mask_label is None:
            volume = replace(volume, **options)
        yield Job(volume, {}, {"path": ""}, f"sample {number}")
        return
    if isinstance(item, FoundScan):
        yield _file_job(item.entry, item, options)
        return
    path = _expanded(item)
    if path.suffix.lower() in manifests.SUFFIXES and not path.is_dir():
        cohort.manifests.append(path)
        yield from _jobs_in(path, options)
        return
    if not path.is_dir():
        yield _file_job(Entry(path), item, options)
        return
    found = search(path, options.get("mask"), stack)
    if series := [e for e in found.entries if e.series and e.series.uid == options.get("dataset")]:
        found.entries = series
    else:
        cohort.cautions += found.cautions()
        found.report_stacks()
    for entry in found.entries:
        yield _file_job(entry, item if entry.path == path else entry.path, options)


def _file_job(entry: Entry, shown: str | os.PathLike[str], options: Mapping[str, Any]) -> Job:
    cells = {"path": os.fspath(shown)}
    if entry.mask and "mask" not in options:
        options, cells["mask"] = {**options, "mask": _absolute(entry.mask)}, os.fspath(entry.mask)
    if entry.dataset is not None:
        options = {"dataset": entry.dataset, **options}
    name = entry.name if entry.dataset else cells["path"]
    return Job(_absolute(entry.path), options, cells, name, entry.series, entry.files)


def _jobs_in(path: Path, options: Mapping[str, Any]) -> Iterator[Job]:
    manifest, folder = manifests.read_manifest(path), path.absolute().parent
    index_of = cache(files_by_series)  # Or each series would read the headers of all the others.
    for line, row in zip(manifest.lines, manifest.rows, strict=True):
        own: dict[str, Any] = {"mask": _beside(folder, row["mask"])} if row.get("mask") else {}
        for name in ("channel", "time"):
            if text := row.get(name):
                own[name] = _whole_numbers_in(text, f"{name} in row {line} of {path}", False)
        if text := row.pop("mask_label", None):
            own["mask_label"] = labels_in(text, f"mask_label in row {line} of {path}")
        row |= {name: as_typed(row[name]) for name in HEADER_COLUMNS if name in row}
        source, slices = _beside(folder, row["path"]) if row["path"] else None, None
        name = row["path"] or f"row {line} of {path}"
        if uid := row.pop("dicom_series", None):
            own["dataset"], name = uid, f"{name}, series {uid}"
            slices = index_of(source).get(uid) if source and source.is_dir() else None
        yield Job(source, {**options, **own}, row, name, slices=slices or ())


def _beside(folder: Path, typed: str) -> Path:
    """A manifest written on Windows has backslashes."""
    return _absolute(folder / _expanded(typed.replace("\\", "/")))


def labels_in(text: str, what: str) -> int | tuple[int, ...] | str:
    """Numbers, or else the names and patterns of structures."""
    if re.fullmatch(r"\d(\.\d+)?[eE]\+?\d\d?", text):  # As a spreadsheet may write a number.
        text = f"{float(text):f}"
    has_only_numbers = re.fullmatch(r"[-+\d\s.,;()\[\]]*", text)
    return _whole_numbers_in(text, what, several=True) if has_only_numbers else text


def _whole_numbers_in(text: str, what: str, several: bool) -> int | tuple[int, ...]:
    """From "2", from "2.0" as pandas writes it, or with `several` from "1 2", "1;2" or "1+2"."""
    parts = re.split(r"[\s,;+]+", re.sub(r"[.,]0+\b", "", text.strip("[]() ")))
    if not all(re.fullmatch(r"-?\d{1,20}", part) for part in parts) or (
        len(parts) > 1 and not several
    ):
        raise ValueError(f'{what} must be a whole number{", or several" * several}, not "{text}"')
    return tuple(map(int, parts)) if len(parts) > 1 else int(parts[0])
