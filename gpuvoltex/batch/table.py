"""The table of an extraction: its columns, and its rows as CSV, Parquet or a DataFrame."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gpuvoltex.batch.jobs import Job
from gpuvoltex.batch.rows import Row

PROVENANCE_KEY = "gpuvoltex"
FORMAT_VERSION = 1
OWN_COLUMNS = {
    "mask_label": "int64",
    "extraction_status": "string",
    "voxel_count": "int64",
    **{f"{name}_{axis}": "float64" for name in ("centroid", "spacing") for axis in "zyx"},
    "lo": "float64",
    "hi": "float64",
}
PATCH_COLUMNS = dict.fromkeys(["patch_z", "patch_y", "patch_x"], "int64")
_ROWS_AT_A_TIME = 8192
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?")


def as_text(cell: str) -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{cell}" if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def as_typed(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Table:
    carried: Sequence[str]
    features: Sequence[str]
    rows: Callable[[], Iterator[tuple[Job, Row]]]
    provenance: dict[str, Any]

    @property
    def _patch_columns(self) -> dict[str, str]:
        return PATCH_COLUMNS if "patch" in self.provenance["settings"] else {}

    def _records(self) -> Iterator[tuple[list[Any], np.ndarray[Any, Any]]]:
        missing = np.full(len(self.features), np.nan)
        nowhere = [None] * len(self._patch_columns)
        for job, row in self.rows():
            cells = [
                *(_printable(job.cells.get(name, "")) for name in self.carried),
                row.mask_label,
                _printable(row.status),
                row.voxels,
                *(row.centroid or [None] * 3),
                *(row.spacing or [None] * 3),
                *(row.grey_scale or [None] * 2),
                *(row.patch or nowhere),
            ]
            yield cells, row.features if row.voxels else missing

    def write_csv(self, stream: TextIO) -> None:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(
            map(as_text, [*self.carried, *OWN_COLUMNS, *self._patch_columns, *self.features])
        )
        for cells, features in self._records():
            safe = (as_text(cell) if isinstance(cell, str) else cell for cell in cells)
            writer.writerow([*safe, *(x if x == x else None for x in features.tolist())])

    def _arrow(self) -> Iterator[Any]:
        import pyarrow

        types = {
            **dict.fromkeys(self.carried, "string"),
            **OWN_COLUMNS,
            **self._patch_columns,
            **dict.fromkeys(self.features, "float64"),
        }
        schema = pyarrow.schema(types.items(), {PROVENANCE_KEY: json.dumps(self.provenance)})
        records = self._records()
        while some := list(islice(records, _ROWS_AT_A_TIME)):
            cells, features = zip(*some, strict=True)
            columns = [*zip(*cells, strict=True), *np.array(features).T]
            yield pyarrow.table(columns, schema=schema)

    def write_parquet(self, path: Path) -> None:
        from pyarrow import parquet

        parts = self._arrow()
        first = next(parts)
        with parquet.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for part in parts:
                writer.write_table(part)

    def to_frame(self) -> Any:
        import pandas
        import pyarrow

        whole = pyarrow.concat_tables(self._arrow())
        frame = whole.to_pandas(types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get)
        frame.attrs[PROVENANCE_KEY] = self.provenance
        return frame
