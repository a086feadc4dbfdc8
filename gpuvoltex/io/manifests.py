"""Tables that people type and spreadsheets save, as CSV or Excel, with every cell kept as text."""

import csv
import datetime
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gpuvoltex.core.constants import MAX_INPUTS

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
KEY_COLUMNS = ("path", "mask", "mask_label", "channel", "time")
"""The columns that say what to read. Any other is the user's own."""

_DELIMITERS = ",;\t|"
_END = "\x04"
_TITLE_ROWS = 50
_LARGEST_FILE = 2**31


@dataclass(frozen=True)
class Manifest:
    columns: list[str]
    rows: list[dict[str, str]]
    lines: list[int]


def read_manifest(path: Path) -> Manifest:
    suffix = path.suffix.lower()
    try:
        if suffix in (".xls", ".ods"):
            raise ValueError("save it as .xlsx or .csv")
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"it is past the limit of {_LARGEST_FILE // 2**30} GiB")
        for rows in _sheets(path) if suffix.startswith(".xls") else _delimited(path):
            numbered = enumerate(([cell.strip() for cell in row] for row in rows), start=1)
            for _, header in islice(numbered, _TITLE_ROWS):
                if "path" in map(_key, header):
                    return _table(header, numbered)
        raise ValueError('none of its first rows has a column named "path"')
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} is not a usable manifest: {error}") from error


def _key(name: str) -> str:
    return name.casefold().replace(" ", "_").replace("-", "_")


def _table(header: list[str], rows: Iterable[tuple[int, list[str]]]) -> Manifest:
    names = [_key(name) if _key(name) in KEY_COLUMNS else name for name in header]
    keys = [_key(name) for name in names if name]
    if len(set(keys)) < len(keys):
        twice = next(name for name in names if keys.count(_key(name)) > 1)
        raise ValueError(f'it has two columns named "{twice}"')
    # A first column with no name is the index that pandas and R write.
    named = [place for place, name in enumerate(names) if name]
    manifest = Manifest([names[place] for place in named], [], [])
    for line, cells in rows:
        if not any(cells) or cells == header:
            continue
        if stray := [
            c for n, c in enumerate(cells) if c and n and (n >= len(names) or not names[n])
        ]:
            raise ValueError(
                f'row {line} has "{stray[0]}" in a column with no name; name the column, or put a'
                " value that holds the delimiter in quotes"
            )
        if len(manifest.rows) == MAX_INPUTS:
            raise ValueError(f"it is past the limit of {MAX_INPUTS:,} rows; split it")
        cells += [""] * (len(names) - len(cells))
        manifest.rows.append({names[place]: cells[place] for place in named})
        manifest.lines.append(line)
    return manifest


def _delimited(path: Path) -> Iterator[Iterable[list[str]]]:
    """The file as each delimiter would split it."""
    import charset_normalizer

    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise ValueError("it is not text; save it as CSV in UTF-8")
    # With one column no delimiter shows, and a comma in a name is just a comma.
    for delimiter in "\0" + _DELIMITERS:
        lines = chain(io.StringIO(str(text), newline=""), [_END])
        yield _to_the_end(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _to_the_end(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """An open quotation mark would swallow all the later rows, and the marker after them."""
    for row in rows:
        if row == [_END]:
            return
        if row and row[-1].endswith(_END):
            raise ValueError(f"a quotation mark is left open at {row[-1].splitlines()[0]!r}")
        yield row


def _sheets(path: Path) -> Iterator[Iterable[list[str]]]:
    import zipfile

    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError("it is not an Excel workbook, or is damaged") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state a wrong size, which would drop rows.
        yield ([_as_shown(cell) for cell in row] for row in sheet.iter_rows())


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) in (int, float) and float(value).is_integer():
        zeros = cell.number_format if set(cell.number_format) == {"0"} else ""
        return str(int(value)).zfill(len(zeros))
    return "" if value is None else str(value)
