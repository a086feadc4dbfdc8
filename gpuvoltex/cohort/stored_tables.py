"""Reading a table of features back from its file, with its provenance."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.cohort.table import (
    CONTENT_KEY,
    OWN_COLUMNS,
    PARQUET,
    PROVENANCE_KEY,
    content_digest,
)
from gpuvoltex.core.slabs import batched
from gpuvoltex.descriptors import settings
from gpuvoltex.descriptors.columns import is_feature
from gpuvoltex.io import manifests
from gpuvoltex.io.cells import as_typed

Provenance = dict[str, Any]
_ROWS_AT_A_TIME = 2048


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_in(sidecar: Path) -> dict[str, Any] | None:
    """What we wrote into this JSON file, if we did."""
    try:
        found = json.loads(sidecar.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return found if isinstance(found, dict) and PROVENANCE_KEY in found else None


def current(provenance: Provenance | None) -> Provenance | None:
    """In today's format."""
    if not provenance or "settings" not in provenance:
        return None
    if provenance["format_version"] > settings.FORMAT_VERSION:
        raise ValueError(f"gpuvoltex {provenance['version']} wrote the table; upgrade to read it")
    if provenance["format_version"] == 1 and "defaults_of" not in provenance["settings"]:
        return {**provenance, "settings": settings.from_format_1(provenance["settings"])}
    return provenance


def provenance_of(path: Path) -> Provenance | None:
    """That of a table which `extract` wrote, though it may have been edited since."""
    if path.suffix.lower() not in PARQUET:
        record = record_in(path if path.suffix.lower() == ".json" else sidecar_of(path))
        return current(record and record[PROVENANCE_KEY])
    from pyarrow import parquet

    try:
        metadata = parquet.read_schema(path).metadata or {}
    except (OSError, ValueError):
        return None
    return current(json.loads(metadata.get(PROVENANCE_KEY.encode(), "null")))


def is_unedited(path: Path, provenance: Provenance, carried: Iterable[str]) -> bool:
    """`carried` are the manifest's columns, by which a Parquet table of format 1 is judged."""
    if path.suffix.lower() not in PARQUET:
        return (record_in(sidecar_of(path)) or {}).get("sha256") == digest_of(path)
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        if provenance["format_version"] > 1:
            recorded = file.schema_arrow.metadata.get(CONTENT_KEY.encode())
            return content_digest(file.iter_batches()).encode() == recorded
        written = {*carried, *OWN_COLUMNS, "patch_z", "patch_y", "patch_x", *provenance["features"]}
        return written >= set(file.schema_arrow.names)


def read_table(path: Path, is_number: Callable[[str], bool] = is_feature) -> Any:
    """A DataFrame, or None if the file is no table with a column that `is_number` takes.

    In a CSV or Excel file those columns become floats, and all others stay text.
    """
    if path.suffix.lower() in PARQUET:
        table = _parquet(path, is_number)
    elif path.suffix.lower() in manifests.SUFFIXES and path.is_file():
        table = _parsed(path, is_number)
    else:
        return None
    if table is not None:
        table.attrs[PROVENANCE_KEY] = provenance_of(path) or table.attrs.get(PROVENANCE_KEY)
    return table


def _parquet(path: Path, is_number: Callable[[str], bool]) -> Any:
    """The numbers are read a column at a time, since all at once take five times their size."""
    import pandas
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        others = pandas.read_parquet(path, columns=[name for name in names if not is_number(name)])
        others = others.reset_index(drop=not any(others.index.names))  # It may be a column.
        numbers = {
            name: file.read([name])[0].to_numpy().copy()
            for name in names
            if name not in others and is_number(name)
        }
    table = pandas.concat([others, pandas.DataFrame(numbers, copy=False)], axis=1)
    table.attrs = others.attrs
    return table


def _parsed(path: Path, is_number: Callable[[str], bool]) -> Any:
    import pandas

    def is_header(cells: list[str]) -> bool:
        return manifests.names_a_path(cells) or (len(cells) > 1 and any(map(is_number, cells)))

    with manifests.opened(path, is_header) as (names, records):
        names = list(map(as_typed, names))
        numeric = np.array([is_number(name) for name in names])
        if not numeric.any():
            return None
        text, numbers = [], [np.empty((0, numeric.sum()))]
        for some in batched((cells for _, cells in records), _ROWS_AT_A_TIME):
            cells = np.array(some, object)
            text += [list(map(as_typed, row)) for row in cells[:, ~numeric].tolist()]
            numbers.append(np.frompyfunc(_number, 1, 1)(cells[:, numeric]).astype(np.float64))
    parts = (
        pandas.DataFrame(text, columns=np.compress(~numeric, names).tolist(), dtype=object),
        pandas.DataFrame(
            np.concatenate(numbers), columns=np.compress(numeric, names).tolist(), copy=False
        ),
    )
    return pandas.concat(parts, axis=1)


def _number(cell: str) -> float:
    """Spreadsheets in many countries write a decimal comma, and R writes NA."""
    try:
        return np.nan if cell in ("", "NA") else float(cell.replace(",", "."))
    except ValueError:
        raise ValueError(f'it has "{cell}" for a feature, which is not a number') from None
