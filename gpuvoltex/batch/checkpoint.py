"""The finished rows of an extraction, in SQLite, which outlasts a kill or a full disk."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.batch.rows import Row
from gpuvoltex.core.errors import OutputError

_APPLICATION = int.from_bytes(b"gvtx")
_LAYOUT = 1
_SECONDS_BETWEEN_COMMITS = 1.0
_ROWS_IN_A_RECORD = 4096
"""A scan may have millions of patches, which neither memory nor one record would hold."""
_FACTS = [part.name for part in fields(Row) if part.name != "features"]


class Checkpoint:
    """Holds a lock on its file while it is open. With no path it is a temporary database."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._database = sqlite3.connect(path or "", timeout=0, isolation_level=None)
        try:
            self._claim()
        except sqlite3.DatabaseError as error:
            self._database.close()
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise OutputError(
                    f"another process is writing this output: {path} is locked"
                ) from None
            if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise OutputError(f"{path} is damaged or not gpuvoltex's; move it away") from None
            raise
        except OutputError:
            self._database.close()
            raise OutputError(
                f"{path} is not a checkpoint of this gpuvoltex; move it away"
            ) from None
        self._committed = time.monotonic()

    def _claim(self) -> None:
        run = self._database.execute
        run("PRAGMA locking_mode = EXCLUSIVE")
        run("BEGIN EXCLUSIVE")
        if not run("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            run(f"PRAGMA application_id = {_APPLICATION}")
            run(f"PRAGMA user_version = {_LAYOUT}")
            run("CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT)")
            run("CREATE TABLE jobs (key TEXT PRIMARY KEY, fingerprint, facts, features)")
        identity = run("PRAGMA application_id").fetchone() + run("PRAGMA user_version").fetchone()
        if identity != (_APPLICATION, _LAYOUT):
            raise OutputError
        run(
            "CREATE TABLE IF NOT EXISTS later_rows"
            " (key, number, facts, features, PRIMARY KEY (key, number))"
        )

    def note(self, name: str) -> Any:
        found = self._database.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return found and json.loads(found[0])

    def set_note(self, name: str, value: Any) -> None:
        self._database.execute("REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value)])
        self.commit()

    def clear(self) -> None:
        self._database.execute("DELETE FROM jobs")
        self._database.execute("DELETE FROM later_rows")

    def known(self) -> Iterator[str]:
        return (key for (key,) in self._database.execute("SELECT key FROM jobs"))

    def is_done(self, key: str, fingerprint: str) -> bool:
        query = "SELECT 1 FROM jobs WHERE key = ? AND fingerprint = ?"
        return self._database.execute(query, [key, fingerprint]).fetchone() is not None

    def put(self, key: str, fingerprint: str, rows: Iterable[Row]) -> None:
        """A job with a failed row keeps no fingerprint, so the next run tries it again."""
        run, remaining = self._database.execute, iter(rows)
        run("DELETE FROM jobs WHERE key = ?", [key])
        run("DELETE FROM later_rows WHERE key = ?", [key])
        records = iter(lambda: list(islice(remaining, _ROWS_IN_A_RECORD)), [])
        first = next(records, [])
        failed = any(row.failed for row in first)
        for number, later in enumerate(records):
            failed |= any(row.failed for row in later)
            run("INSERT INTO later_rows VALUES (?, ?, ?, ?)", [key, number, *_packed(later)])
        run(
            "INSERT INTO jobs VALUES (?, ?, ?, ?)",
            [key, None if failed else fingerprint, *_packed(first)],
        )
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def rows(self, key: str) -> Iterator[Row]:
        for query in (
            "SELECT facts, features FROM jobs WHERE key = ?",
            "SELECT facts, features FROM later_rows WHERE key = ? ORDER BY number",
        ):
            for record in self._database.execute(query, [key]):
                yield from _unpacked(*record)

    def commit(self) -> None:
        self._database.commit()
        self._database.execute("BEGIN")
        self._committed = time.monotonic()

    def close(self) -> None:
        try:
            self._database.commit()
            if self._path and self.note("settings") is None:  # The run was refused at the start.
                with suppress(OSError):
                    self._path.unlink()
        finally:
            self._database.close()


def _packed(rows: list[Row]) -> tuple[str, bytes]:
    facts = [[len(row.features), *(getattr(row, name) for name in _FACTS)] for row in rows]
    return json.dumps(facts), np.concatenate([row.features for row in rows]).astype("<f8").tobytes()


def _unpacked(facts: str, packed: bytes) -> Iterator[Row]:
    features, start = np.frombuffer(packed, "<f8"), 0
    for count, *values in json.loads(facts):
        named: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in zip(_FACTS, values, strict=False)
        }
        yield Row(features=features[start : start + count], **named)
        start += count
