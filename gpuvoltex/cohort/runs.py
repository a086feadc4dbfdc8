"""One run over a cohort: agreeing on its settings, and computing what its checkpoint lacks."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpuvoltex
from gpuvoltex import backends
from gpuvoltex.cohort import cluster, common_range, readers
from gpuvoltex.cohort.checkpoint import Checkpoint, RowsInMemory, RowStore
from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.output import Output, unreachable
from gpuvoltex.cohort.results import Result, result_of
from gpuvoltex.cohort.rows import rows_of
from gpuvoltex.cohort.sources import Cohort
from gpuvoltex.cohort.stored_tables import provenance_of
from gpuvoltex.cohort.table import OWN_COLUMNS, PATCH_COLUMNS
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import BackendError
from gpuvoltex.core.progress import tracked
from gpuvoltex.descriptors import settings as stored_settings
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.settings import Settings
from gpuvoltex.descriptors.unions import columns_of
from gpuvoltex.engine.rows import Row
from gpuvoltex.regions.patches import Patching

_DEEPEST = 4096
"""Slices for whose columns a manifest is checked, before any volume's depth is known."""


def patching_for(recipes: Sequence[Recipe], patch: Any, step: Any) -> Patching | None:
    """The patches that are asked for, or else those that came with loaded settings."""
    loaded = {} if patch is not None else getattr(recipes[0], "patches_", {})
    return Patching.checked(
        loaded.get("patch", patch), loaded.get("step") if step is None else step
    )


def _set_all(recipes: Sequence[Recipe], **settings: Any) -> None:
    for recipe in recipes:
        vars(recipe).update(settings)


def _agreed(recipes: Sequence[Recipe], name: str) -> Any:
    """A setting of the whole run: the one value that is not its default, if there is one."""
    default = getattr(Recipe, name)
    given = list(dict.fromkeys(v for r in recipes if (v := getattr(r, name)) != default))
    if len(given) > 1:
        raise ValueError(f"the descriptors of one table must agree on {name}, not {listed(given)}")
    return given[0] if given else default


def _require_one_preprocessing(recipes: Sequence[Recipe], option: str) -> None:
    if len({recipe.preprocessing() for recipe in recipes}) > 1:
        raise ValueError(
            f"with {option}, all descriptors must resample, round and resegment alike; extract"
            " them one at a time"
        )


@dataclass(frozen=True)
class Run:
    out: Path | None = None
    overwrite: bool = False
    common_range: Any = None
    client: Any = None
    progress: bool = False
    patching: Patching | None = None
    in_memory: bool = False
    """Whether the table is only wanted as a DataFrame, so that no row need go to disk."""

    @contextmanager
    def of(self, cohort: Cohort, recipes: Sequence[Recipe]) -> Iterator[Result]:
        """Do the work and write the output. The table can be read until the block ends."""
        recipes, jobs = list(map(copy.copy, recipes)), cohort.jobs
        wanted, requested = self._checked_range(recipes), _agreed(recipes, "backend")
        _set_all(recipes, **{name: _agreed(recipes, name) for name in ("max_memory", "convert")})
        for recipe in recipes:
            recipe.check()
        if self.patching:
            _require_one_preprocessing(recipes, "patch")
            for recipe in recipes:
                recipe.check_for_patches()
        _refuse_clashes(cohort.columns(), recipes, self.patching)
        output = Output(self.out, cohort) if self.out else None
        if self.client:
            backend = cluster.backend_of(self.client, requested)
        else:
            if any(job.files() for job in jobs):
                readers.start_one()
            backend = backends.select(requested, recipes[0].max_memory).name
        _set_all(recipes, backend=backend)
        settings, cautions = self._settings(recipes, wanted), list(cohort.cautions)

        with ExitStack() as opened:
            checkpoint: RowStore = RowsInMemory()
            if output or not self.in_memory:
                path = output.checkpoint_path if output else None
                checkpoint = on_disk = opened.enter_context(closing(Checkpoint(path)))
            if output:
                earlier = None if self.overwrite else output.earlier_settings(on_disk)
                cautions += _go_on_with_old_defaults(earlier, settings, recipes)
                output.claim(
                    on_disk, settings, self.overwrite, partial(self._rows_of, recipes, output)
                )
            try:
                reused = self._describe(checkpoint, jobs, recipes, wanted)
            except BackendError as failure:  # All is done again, so that no table mixes the two.
                settings["backend"] = backends.fallback(failure, requested, None).name
                _set_all(recipes, backend=settings["backend"])
                if output:
                    on_disk.set_settings(settings)
                reused = self._describe(checkpoint, jobs, recipes, wanted)
            if kept := [job.name for job in reused if job.is_unreachable]:
                cautions.append(f"{listed(kept)} cannot be reached; their finished rows are kept")
            provenance = {
                "format_version": stored_settings.FORMAT_VERSION,
                "version": gpuvoltex.__version__,
                "settings": settings,
                "value_range": _value_range(recipes),
                "inputs": cohort.digest() if output else None,
            }
            result = result_of(cohort, recipes, checkpoint, provenance, len(reused), cautions)
            if output:
                output.write(result.table, on_disk)
            yield result

    def _settings(self, recipes: Sequence[Recipe], wanted: tuple[float, float] | None) -> Settings:
        settings = {**stored_settings.settings_of(recipes), "backend": recipes[0].backend}
        settings["common_range"] = wanted and list(wanted)
        if self.patching:
            settings |= {"patch": list(self.patching.size), "step": list(self.patching.step)}
        return settings

    def _rows_of(
        self, recipes: Sequence[Recipe], output: Output, job: Job
    ) -> list[NDArray[np.float64]]:
        """The job's first finished row, on the grey scale of the table that is there."""
        recipes = list(map(copy.copy, recipes))
        if self.common_range:
            _set_all(recipes, value_range=(provenance_of(output.path) or {}).get("value_range"))
        rows = chain.from_iterable(rows_of([job], recipes, self.patching))
        return list(islice((row.features for row in rows if row.voxels), 1))

    def _checked_range(self, recipes: Sequence[Recipe]) -> tuple[float, float] | None:
        if self.common_range is None:
            return None
        if any(r.value_range is not None or r.percentiles is not None for r in recipes):
            raise ValueError(
                "common_range sets the grey scale, so leave out value_range and percentiles"
            )
        _require_one_preprocessing(recipes, "common_range")
        return common_range.checked(self.common_range)

    def _describe(
        self,
        checkpoint: RowStore,
        jobs: list[Job],
        recipes: Sequence[Recipe],
        wanted: tuple[float, float] | None,
    ) -> list[Job]:
        """Set the recipes' common range if one is wanted, and then `_fill`."""
        if wanted:
            _set_all(recipes, value_range=None)
            sketch = common_range.sketching(recipes[0], wanted)
            sketched = {f"range of {job.key()}": job for job in jobs}
            replace(self, patching=None)._fill(checkpoint, sketched, [sketch], "Finding the range")
            sketches = (row for job in jobs for row in checkpoint.rows(f"range of {job.key()}"))
            _set_all(recipes, value_range=common_range.percentiles_of_cohort(sketches, wanted))
        return self._fill(checkpoint, {job.key(): job for job in jobs}, recipes, "Extracting")

    def _fill(
        self, checkpoint: RowStore, jobs: dict[str, Job], recipes: Sequence[Recipe], title: str
    ) -> list[Job]:
        """Compute what the checkpoint lacks, and return the jobs that it did not."""
        method = f"{gpuvoltex.__version__} {recipes[0].backend} {_value_range(recipes)} "
        due: dict[str, str] = {}
        reused: list[Job] = []
        lost: list[Job] = []
        for key, job in jobs.items():
            stored = checkpoint.fingerprint_of(key)
            fingerprint = method + (job.fingerprint if self.out else "")
            if stored and job.is_unreachable:
                (reused if stored.startswith(method) else lost).append(job)
            elif stored == fingerprint:
                reused.append(job)
            else:
                due[key] = fingerprint
        if lost and self.out:
            raise unreachable(self.out, [job.name for job in lost])
        keys, todo = list(due), [jobs[key] for key in due]
        done: Iterable[tuple[int, Iterable[Row]]] = (
            cluster.rows_on(self.client, todo, recipes, self.patching)
            if self.client
            else enumerate(rows_of(todo, recipes, self.patching))
        )
        for number, rows in tracked(done, len(todo), title, self.progress):
            of_one_scan = tracked(rows, None, title, self.progress and len(todo) == 1)
            checkpoint.put(keys[number], due[keys[number]], of_one_scan)
        checkpoint.commit()
        return reused


def _value_range(recipes: Sequence[Recipe]) -> Any:
    """The one that they all have, if they do."""
    first, *others = (recipe.plain("value_range", recipe.value_range) for recipe in recipes)
    return first if all(other == first for other in others) else None


def _go_on_with_old_defaults(
    earlier: Settings | None, settings: Settings, recipes: Sequence[Recipe]
) -> list[str]:
    """The command that began a table under other defaults finishes it under them, and says so."""
    if not earlier or "defaults_of" not in earlier or len(recipes) > 1:
        return []
    changes = {
        n: old for n, old in stored_settings.old_defaults(settings).items() if earlier.get(n) == old
    }
    settings |= {**changes, "defaults_of": earlier["defaults_of"]}
    _set_all(recipes, **changes)
    spelled = ", ".join(f"{name}={value}" for name, value in changes.items())
    caution = f"the table was begun by {earlier['defaults_of']}, so it keeps its stored settings"
    return [f"{caution}: {spelled}"] if changes else []


def _refuse_clashes(
    carried: list[str], recipes: Sequence[Recipe], patching: Patching | None
) -> None:
    features = columns_of(recipes, _DEEPEST if len(carried) > 1 else 1)
    ours = {
        name.casefold() for name in (*OWN_COLUMNS, *(PATCH_COLUMNS if patching else ()), *features)
    }
    if clashes := [name for name in carried if name.casefold() in ours]:
        raise ValueError(
            f"the table has its own column {listed(clashes)}; rename it in the manifest"
        )
