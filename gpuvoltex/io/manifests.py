"""Tables that people type and spreadsheets save, as CSV or Excel, with every cell kept as text."""

import csv
import datetime
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gpuvoltex.core.constants import MAX_INPUTS

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
KEY_COLUMNS = ("path", "mask", "mask_label", "channel", "time", "dicom_series")
"""The columns that say what to read. Any other is the user's own."""

_DELIMITERS = "\0,;\t|"
"""The first splits nothing: in a file of one column, a comma in a name is just a comma."""
_TITLE_ROWS = 50
_LARGEST_FILE = 2**31
_BYTES_THAT_TELL_THE_ENCODING = 2**25

Records = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Manifest:
    columns: list[str]
    rows: list[dict[str, str]]
    lines: list[int]


def names_a_path(header: list[str]) -> bool:
    return "path" in (keys := set(map(_key, header))) or keys >= {"image", "mask"}


def read_manifest(path: Path) -> Manifest:
    with opened(path, names_a_path) as (names, records):
        manifest = Manifest(names, [], [])
        for line, cells in records:
            if len(manifest.rows) == MAX_INPUTS:
                raise ValueError(f"it is past the limit of {MAX_INPUTS:,} rows; split it")
            manifest.rows.append(dict(zip(names, cells, strict=True)))
            manifest.lines.append(line)
        return manifest if "path" in names else _from_pyradiomics(manifest)


def _from_pyradiomics(batch: Manifest) -> Manifest:
    """Its batch files have the columns Image and Mask, and perhaps Label and Label_channel."""
    if any(row.get("Label_channel", "").strip("0.") for row in batch.rows):
        raise ValueError("Label_channel is not read; name each segment in a column mask_label")
    renamed = {name: "path" for name in batch.columns if _key(name) == "image"}
    labels = {row.get("Label", "") for row in batch.rows}
    are_classes = "0" in labels or not any(label[:1].isdecimal() for label in labels)
    if not (are_classes or "mask_label" in batch.columns):
        renamed["Label"] = "mask_label"
    columns = [renamed.get(name, name) for name in batch.columns]
    rows = [dict(zip(columns, row.values(), strict=True)) for row in batch.rows]
    return Manifest(columns, rows, batch.lines)


@contextmanager
def opened(
    path: Path, is_header: Callable[[list[str]], bool]
) -> Iterator[tuple[list[str], Records]]:
    """The columns' names, and each row's line and cells. An error in the block names the file."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".xls", ".ods"):
            raise ValueError("save it as .xlsx or .csv")
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"it is past the limit of {_LARGEST_FILE // 2**30} GiB")
        for rows in _sheets(path) if suffix.startswith(".xls") else _delimited(path, is_header):
            numbered = enumerate(([cell.strip() for cell in row] for row in rows), start=1)
            for _, header in islice(numbered, _TITLE_ROWS):
                if is_header(header):
                    yield _names(header), _records(header, numbered)
                    return
        raise ValueError('none of its first rows has a column named "path"')
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} is not a usable manifest: {error}") from error


def _key(name: str) -> str:
    return name.casefold().replace(" ", "_").replace("-", "_")


def _names(header: list[str]) -> list[str]:
    """A first column with no name is the index that pandas and R write."""
    names = [_key(name) if _key(name) in KEY_COLUMNS else name for name in header if name]
    counts = Counter(map(_key, names))
    if twice := [name for name in names if counts[_key(name)] > 1]:
        raise ValueError(f'it has two columns named "{twice[0]}"')
    return names


def _records(header: list[str], rows: Records) -> Records:
    named = [place for place, name in enumerate(header) if name]
    unnamed = [place for place, name in enumerate(header) if place and not name]
    for line, cells in rows:
        if not any(cells) or cells == header:
            continue
        cells += [""] * (len(header) - len(cells))
        if stray := [
            cell for cell in (*(cells[n] for n in unnamed), *cells[len(header) :]) if cell
        ]:
            raise ValueError(
                f'row {line} has "{stray[0]}" in a column with no name; name the column, or put a'
                " value that holds the delimiter in quotes"
            )
        yield line, [cells[place] for place in named]


def _delimited(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Iterable[list[str]]]:
    """The file's rows, by the delimiter that gives it a header."""
    import charset_normalizer

    with path.open("rb") as file:
        start = file.read(_BYTES_THAT_TELL_THE_ENCODING) + file.readline()
    found = charset_normalizer.from_bytes(start, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if found is None:
        raise ValueError("it is not text; save it as CSV in UTF-8")
    with path.open(encoding=found.encoding.replace("utf_8", "utf_8_sig"), newline="") as file:
        head = list(islice(file, _TITLE_ROWS))
        for delimiter in _DELIMITERS:
            if any(is_header(list(map(str.strip, row))) for row in _split(head, delimiter, False)):
                yield _split(chain(head, file), delimiter, True)


def _split(lines: Iterable[str], delimiter: str, is_whole: bool) -> Iterator[list[str]]:
    """A row that ends only with the file has an open quotation mark, which swallowed the rest."""
    has_ended = False

    def watched() -> Iterator[str]:
        nonlocal has_ended
        yield from lines
        has_ended = is_whole

    for row in csv.reader(watched(), delimiter=delimiter, skipinitialspace=True):
        if has_ended:
            start, *_ = *row[-1].splitlines(), ""
            raise ValueError(f"a quotation mark is left open at {start!r}")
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
