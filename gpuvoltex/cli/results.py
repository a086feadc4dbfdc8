"""Writing the small tables of `evaluate` and `predict`, and never over anyone's work."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gpuvoltex
from gpuvoltex.cohort.output import write_record
from gpuvoltex.cohort.stored_tables import digest_of, record_in
from gpuvoltex.cohort.table import PARQUET, PROVENANCE_KEY
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.files import check_writable, replaced
from gpuvoltex.io.cells import as_text


class Results:
    """Files that one command writes, with a JSON record of what it wrote and from what."""

    def __init__(
        self, files: Sequence[Path], record: Path, source: Sequence[str], overwrite: bool
    ) -> None:
        """Only what was written from the same source, and not changed since, may be replaced."""
        self._files = files
        self._record = record
        self._source = sorted(str(Path(p).resolve()) for p in source)
        for path in (*files, record):
            check_writable(path)
        earlier = record_in(record) or {}
        same_source = earlier.get(PROVENANCE_KEY, {}).get("source") == self._source
        ours = earlier["sha256"] if same_source else {}
        taken = [path for path in files if path.exists() and ours.get(path.name) != digest_of(path)]
        if record.exists() and not earlier:
            taken.append(record)
        if taken and not overwrite:
            raise OutputError(
                f"{taken[0]} holds something else, or was changed since it was written; choose"
                " another output, or use --overwrite"
            )

    def record(self, **more: Any) -> None:
        made = {"version": gpuvoltex.__version__, "source": self._source, **more}
        digests = {path.name: digest_of(path) for path in self._files if path.exists()}
        write_record(self._record, made, digests)


def check_table_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".csv", *PARQUET):
        raise OutputError(f"the output must end in .csv or .parquet, not {path.name}")


def write_frame(frame: Any, path: Path | None) -> None:
    if path and path.suffix.lower() in PARQUET:
        with replaced(path) as draft:
            frame.convert_dtypes().to_parquet(draft, index=False)
        return

    def safe(cell: Any) -> Any:
        return as_text(cell) if isinstance(cell, str) else cell

    text = (
        frame.astype(object).map(safe).rename(columns=safe).to_csv(index=False, lineterminator="\n")
    )
    if path is None:
        sys.stdout.write(text)
        return
    with replaced(path) as draft:
        draft.write_text(text, encoding="utf-8")
