"""What a search of folders comes to: scans with their masks, and what was left out."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.volume import Series


class Entry(NamedTuple):
    path: Path
    mask: Path | None = None
    series: Series | None = None
    files: Sequence[str] = ()
    """Those of a DICOM series, relative to `path`."""
    dataset: str | None = None
    """The series' UID, if `path` alone does not tell it from others."""

    @property
    def name(self) -> str:
        return f"{self.path}, series {self.dataset}" if self.dataset else str(self.path)

    def choices(self) -> dict[str, Any]:
        """The keywords with which to read it."""
        return {"dataset": self.dataset, "files": self.files}

    def order(self) -> tuple[Any, ...]:
        """A folder comes before its files, and those before the folders in it."""
        is_folder = bool(self.files) or self.path.is_dir()
        place = (self.path.parts, "") if is_folder else (self.path.parent.parts, self.path.name)
        return *place, self.series[:4] if self.series else (), self.mask or Path()


class Skipped(NamedTuple):
    entry: Entry
    why: str
    is_routine: bool = False
    """Whether nobody would look for it in a table, as with a report or a localiser."""


@dataclass
class Found:
    entries: list[Entry] = field(default_factory=list)
    """A scan that has several masks is listed with each."""
    skipped: list[Skipped] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    stacks: list[Path] = field(default_factory=list)
    """The folders whose pictures were taken for the slices of one volume."""

    def cautions(self) -> list[str]:
        by_reason = defaultdict(list)
        for entry, why, is_routine in self.skipped:
            if not is_routine:
                by_reason[why].append(entry.name)
        return [
            f"{listed(names)}: left out ({len(names):,} in all), as {why}; a manifest can say"
            " otherwise"
            for why, names in by_reason.items()
        ] + self.doubts

    def report_stacks(self) -> None:
        """Most are right, so this is logged and is no warning."""
        if self.stacks:
            logging.getLogger("gpuvoltex").warning(
                "%s: the pictures of each folder are taken for one stack of slices; with"
                " stack=False (--no-stack) each picture is a sample",
                listed(self.stacks, 3),
            )
