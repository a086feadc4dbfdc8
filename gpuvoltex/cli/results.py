"""Writing the small tables of `evaluate` and `predict`."""

import sys
from pathlib import Path
from typing import Any

from gpuvoltex.batch.table import as_text
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.files import replaced


def check_free(path: Path, marker: str) -> None:
    """An earlier result of the same command, known by a column's name, may be replaced."""
    if path.suffix.lower() != ".csv":
        raise OutputError(f"the output must end in .csv, not {path.name}")
    if path.exists():
        with path.open("rb") as file:
            if marker.encode() not in file.readline(2**20).strip().split(b","):
                raise OutputError(
                    f"{path} holds something else; choose another output, or use --overwrite"
                )


def write_frame(frame: Any, path: Path | None) -> None:
    def safe(cell: Any) -> Any:
        return as_text(cell) if isinstance(cell, str) else cell

    text = (
        frame.astype(object).map(safe).rename(columns=safe).to_csv(index=False, lineterminator="\n")
    )
    if path is None:
        sys.stdout.write(text)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replaced(path) as draft:
        draft.write_text(text, encoding="utf-8")
