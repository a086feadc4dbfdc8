"""An extraction's output file: making sure that it is ours to write, and writing it whole."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.cohort import stored_tables
from gpuvoltex.cohort.checkpoint import Checkpoint
from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.sources import Cohort
from gpuvoltex.cohort.table import PARQUET, PROVENANCE_KEY, Table
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.files import check_writable, looks_unmounted, remove_drafts, replaced
from gpuvoltex.descriptors import settings as stored_settings
from gpuvoltex.descriptors.settings import Settings

_REMEDY = "choose another output, or set overwrite (--overwrite) to replace it"


class Output:
    """A table file, with its checkpoint beside it and, for CSV, its provenance."""

    def __init__(self, path: Path, cohort: Cohort) -> None:
        if path.suffix.lower() not in (".csv", *PARQUET):
            raise OutputError(f"the output must end in .csv or .parquet, not {path.name}")
        self.path, self._cohort = path.expanduser().resolve(), cohort
        if self.path.exists() and any(self.path.samefile(given) for given in cohort.manifests):
            raise OutputError(f"{path} is the manifest that is being read; choose another output")
        self._parquet = path.suffix.lower() in PARQUET
        self._sidecar = stored_tables.sidecar_of(self.path)
        self.checkpoint_path = self.path.with_name(f"{self.path.name}.checkpoint")
        for file in self.path, self.checkpoint_path:
            check_writable(file)

    def earlier_settings(self, checkpoint: Checkpoint) -> Settings | None:
        """Those of the rows in the checkpoint, or else of the table."""
        if checkpoint.has_rows():
            return checkpoint.settings()
        provenance = self.path.exists() and stored_tables.provenance_of(self.path)
        return provenance["settings"] if provenance else None

    def claim(
        self,
        checkpoint: Checkpoint,
        settings: Settings,
        overwrite: bool,
        describe: Callable[[Job], list[NDArray[np.float64]]],
    ) -> None:
        """Refuse to replace or mix with other work, unless told to start afresh.

        `describe` gives a job's rows, by which a table that was moved with its scans is known.
        """
        digest = stored_tables.digest_of(self.path) if self.path.exists() else None
        if overwrite:
            checkpoint.clear()
        elif objection := self._objection(checkpoint, digest, settings, describe):
            raise OutputError(f"{objection}; {_REMEDY}")
        elif digest:
            self._keep_unreachable_rows(checkpoint)
        checkpoint.set_note("ours", [digest])
        checkpoint.set_settings(settings)
        remove_drafts(self.path)
        remove_drafts(self._sidecar)

    def _objection(
        self,
        checkpoint: Checkpoint,
        digest: str | None,
        settings: Settings,
        describe: Callable[[Job], list[NDArray[np.float64]]],
    ) -> str | None:
        if (
            not self._parquet
            and self._sidecar.exists()
            and not stored_tables.record_in(self._sidecar)
        ):
            return f"{self._sidecar} is not gpuvoltex's"
        earlier = [checkpoint.settings()] if checkpoint.has_rows() else []
        same_cohort = checkpoint.shares_an_input_with(self._cohort.jobs)
        if digest and digest not in (checkpoint.note("ours") or ()):
            provenance = stored_tables.provenance_of(self.path)
            if not (
                provenance
                and stored_tables.is_unedited(self.path, provenance, self._cohort.columns())
            ):
                return f"{self.path} was not written by gpuvoltex, or was changed since"
            earlier.append(provenance["settings"])
            same_cohort |= provenance["inputs"] == self._cohort.digest()
        for was in earlier:
            if name := stored_settings.difference(was, settings):
                change = f"{name} was {was.get(name)!r} and is now {settings.get(name)!r}"
                return f"{self.path} was made with other settings ({change})"
        if digest and earlier and not (same_cohort or self._has_the_rows_of_a_job(describe)):
            return f"{self.path} holds the features of other inputs, or its scans cannot be reached"
        return None

    @cached_property
    def _finished_rows(self) -> tuple[list[str], NDArray[np.float64]]:
        """The table's paths and features, less those of inputs that failed."""
        table = stored_tables.read_table(self.path, lambda name: name in self._features)
        features = table[self._features].to_numpy(np.float64)
        finished = ~np.isnan(features).all(axis=1)
        return np.compress(finished, table["path"]).tolist(), features[finished]

    @cached_property
    def _features(self) -> list[str]:
        return (stored_tables.provenance_of(self.path) or {}).get("features", [])

    def _has_the_rows_of_a_job(self, describe: Callable[[Job], list[NDArray[np.float64]]]) -> bool:
        if not self._features:
            return False
        paths, features = self._finished_rows
        known = set(paths)
        job = next((job for job in self._cohort.jobs if job.cells["path"] in known), None)
        stored = features[np.equal(paths, job.cells["path"])] if job else ()
        return any(
            np.isclose(stored, row, rtol=0.01, atol=1e-9, equal_nan=True).mean(axis=1).max() > 0.9
            for row in (describe(job)[:1] if job else ())
            if len(row) == features.shape[1]
        )

    def _keep_unreachable_rows(self, checkpoint: Checkpoint) -> None:
        """Refuse to write a table that lacks finished rows only because their disk is away."""
        jobs, known = self._cohort.jobs, set(checkpoint.known())
        away = {job.cells["path"] for job in jobs if job.key() not in known and job.is_unreachable}
        finished = self._finished_rows[0] if self._features and (away or not known) else []
        listed_now = {job.cells["path"] for job in jobs} | {
            str(job.source) for job in jobs if job.files()
        }
        dropped = {*finished, *checkpoint.finished_sources()} - listed_now
        lost = [path for path in dropped if looks_unmounted(Path(path))]
        if lost := sorted({*lost, *away.intersection(finished)}):
            raise unreachable(self.path, lost)

    def write(self, table: Table, checkpoint: Checkpoint) -> None:
        with replaced(self.path) as draft:
            if self._parquet:
                table.write_parquet(draft)
            else:
                with draft.open("w", encoding="utf-8", newline="") as stream:
                    table.write_csv(stream)
            # Noted first, so that after a kill at any point either table is known for ours.
            digest = stored_tables.digest_of(draft)
            checkpoint.set_note("ours", [*checkpoint.note("ours"), digest])
        if not self._parquet:
            write_record(self._sidecar, table.provenance, digest)


def write_record(sidecar: Path, provenance: dict[str, Any], digest: Any) -> None:
    with replaced(sidecar) as draft:
        record = json.dumps({PROVENANCE_KEY: provenance, "sha256": digest}, indent=2)
        draft.write_text(record + "\n", encoding="utf-8")


def unreachable(table: Path, scans: list[str]) -> OutputError:
    return OutputError(
        f"{table} has finished rows of {listed(scans, 3)}, which cannot be reached now, so it is"
        " left as it is; mount their disk, or set overwrite (--overwrite) to start afresh"
    )
