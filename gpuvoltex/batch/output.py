"""An extraction's output file: making sure that it is ours to write, and writing it whole."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gpuvoltex.batch.checkpoint import Checkpoint
from gpuvoltex.batch.table import PROVENANCE_KEY, Table
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.files import remove_drafts, replaced

_PARQUET = (".parquet", ".pq")


class Output:
    """A table file, with its checkpoint beside it and, for CSV, its provenance."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        if path.suffix.lower() not in (".csv", *_PARQUET):
            raise OutputError(f"the output must end in .csv or .parquet, not {path.name}")
        self.path = path.expanduser().resolve()
        if self.path.is_dir():
            raise OutputError(f"{path} is a folder")
        if self.path.exists() and any(self.path.samefile(given) for given in inputs):
            raise OutputError(f"{path} is the manifest that is being read; choose another output")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._parquet = path.suffix.lower() in _PARQUET
        self._sidecar = sidecar_of(self.path)
        self.checkpoint_path = self.path.with_name(f"{self.path.name}.checkpoint")

    def claim(
        self, checkpoint: Checkpoint, settings: dict[str, Any], keys: set[str], overwrite: bool
    ) -> None:
        """Refuse to replace or mix with other work, unless told to start afresh."""
        digest = digest_of(self.path) if self.path.exists() else None
        if overwrite:
            checkpoint.clear()
        elif objection := self._objection(checkpoint, digest, settings, keys):
            remedy = "choose another output, or set overwrite (--overwrite) to replace it"
            raise OutputError(f"{objection}; {remedy}")
        checkpoint.set_note("ours", [digest])
        checkpoint.set_note("settings", settings)
        remove_drafts(self.path)
        remove_drafts(self._sidecar)

    def _objection(
        self, checkpoint: Checkpoint, digest: str | None, settings: dict[str, Any], keys: set[str]
    ) -> str | None:
        if not self._parquet and self._sidecar.exists() and not _json_in(self._sidecar):
            return f"{self._sidecar} is not gpuvoltex's"
        earlier = checkpoint.note("settings") if any(checkpoint.known()) else None
        same_cohort = not keys.isdisjoint(checkpoint.known())
        if digest and digest not in (checkpoint.note("ours") or ()):
            if not (provenance := provenance_of(self.path)):
                return f"{self.path} was not written by gpuvoltex, or was changed since"
            if earlier in (None, settings):
                earlier = provenance["settings"]
            same_cohort |= provenance["inputs"] == inputs_digest(keys)
        if not earlier:
            return None
        for name in {**settings, **earlier}:
            if (was := earlier.get(name)) != (now := settings.get(name)):
                change = f"{name} was {was!r} and is now {now!r}"
                return f"{self.path} was made with other settings ({change})"
        return (
            f"{self.path} holds the features of other inputs"
            if digest and not same_cohort
            else None
        )

    def write(self, table: Table, checkpoint: Checkpoint) -> None:
        with replaced(self.path) as draft:
            if self._parquet:
                table.write_parquet(draft)
            else:
                with draft.open("w", encoding="utf-8", newline="") as stream:
                    table.write_csv(stream)
            # Noted first, so that after a kill at any point either table is known for ours.
            digest = digest_of(draft)
            checkpoint.set_note("ours", [*checkpoint.note("ours"), digest])
        if not self._parquet:
            with replaced(self._sidecar) as draft:
                described = {PROVENANCE_KEY: table.provenance, "sha256": digest}
                draft.write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inputs_digest(keys: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()


def _json_in(path: Path) -> dict[str, Any] | None:
    try:
        found = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return found if isinstance(found, dict) and PROVENANCE_KEY in found else None


def provenance_of(path: Path, edited: bool = False) -> dict[str, Any] | None:
    """That of a table which `extract` wrote and, unless `edited`, nobody changed."""
    if path.suffix.lower() not in _PARQUET:
        found = _json_in(sidecar_of(path))
        return (
            found[PROVENANCE_KEY]
            if found and (edited or found["sha256"] == digest_of(path))
            else None
        )
    from pyarrow import parquet

    try:
        metadata = parquet.read_schema(path).metadata or {}
    except (OSError, ValueError):
        return None
    return json.loads(metadata.get(PROVENANCE_KEY.encode(), "null"))
