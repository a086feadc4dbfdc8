"""The finished rows of an extraction, in SQLite, which outlasts a kill or a full disk."""

import ast
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gpuvoltex.cohort.jobs import Job
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.slabs import batched
from gpuvoltex.descriptors.settings import FORMAT_VERSION, Settings, from_format_1
from gpuvoltex.engine.rows import Row

_APPLICATION = int.from_bytes(b"gvtx")
_LAYOUT = 1
_SECONDS_BETWEEN_COMMITS = 1.0
_ROWS_IN_A_RECORD = 4096
"""A scan may have millions of patches, which neither memory nor one record would hold."""
_FIRST_FACT = Row._fields.index("mask_label")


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

    def settings(self) -> Settings:
        """Those of its rows, in today's format."""
        noted = self.note("settings")
        return noted if noted.pop("format", None) else from_format_1(noted)

    def set_settings(self, settings: Settings) -> None:
        self.set_note("settings", {**settings, "format": FORMAT_VERSION})

    def known(self) -> Iterator[str]:
        return (key for (key,) in self._database.execute("SELECT key FROM jobs"))

    def has_rows(self) -> bool:
        return any(self.known())

    def finished_sources(self) -> Iterator[str]:
        """The paths of the inputs that have a finished row."""
        keys = self._database.execute(
            "SELECT key FROM jobs WHERE fingerprint NOTNULL AND key LIKE '(%'"
        )
        return (ast.literal_eval(key)[0] for (key,) in keys)

    def shares_an_input_with(self, jobs: Iterable[Job]) -> bool:
        stored = dict(self._database.execute("SELECT key, fingerprint FROM jobs").fetchall())
        contents = {word for text in stored.values() if text for word in text.split()[-2:]}
        return any(job.identity() in stored or job.identity() in contents for job in jobs)

    def fingerprint_of(self, key: str) -> str | None:
        """That which the job's rows were computed for; None unless one of them is finished."""
        found = self._database.execute(
            "SELECT fingerprint FROM jobs WHERE key = ?", [key]
        ).fetchone()
        return found and found[0]

    def put(self, key: str, fingerprint: str, rows: Iterable[Row]) -> None:
        """A job with a failed row gets another fingerprint, so the next run tries it again."""
        run = self._database.execute
        run("DELETE FROM jobs WHERE key = ?", [key])
        run("DELETE FROM later_rows WHERE key = ?", [key])
        records = batched(rows, _ROWS_IN_A_RECORD)
        first = next(records, [])
        failed = {row.failed for row in first}
        for number, later in enumerate(records):
            failed |= {row.failed for row in later}
            run("INSERT INTO later_rows VALUES (?, ?, ?, ?)", [key, number, *_packed(later)])
        kept = None if failed == {True} else fingerprint + " partly" * (True in failed)
        run("INSERT INTO jobs VALUES (?, ?, ?, ?)", [key, kept, *_packed(first)])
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


class RowsInMemory:
    """Stands in for a checkpoint when the table will only be held in memory, and saves its cost."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Row]] = {}

    def put(self, key: str, _fingerprint: str, rows: Iterable[Row]) -> None:
        self._rows[key] = list(rows)

    def rows(self, key: str) -> Iterator[Row]:
        return iter(self._rows.get(key, ()))

    def fingerprint_of(self, _key: str) -> None:
        return None

    def commit(self) -> None:
        pass


RowStore = Checkpoint | RowsInMemory


def _packed(rows: list[Row]) -> tuple[str, bytes]:
    facts = [[len(row.features), *row[_FIRST_FACT:]] for row in rows]
    return json.dumps(facts), np.concatenate([row.features for row in rows]).astype("<f8").tobytes()


def _unpacked(facts: str, packed: bytes) -> Iterator[Row]:
    features, start = np.frombuffer(packed, "<f8"), 0
    for count, *values in json.loads(facts):
        yield Row("", features[start : start + count], *values)
        start += count
