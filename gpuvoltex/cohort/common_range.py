"""A grey scale for a whole cohort, from a first pass that sketches each region's values."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.checks import interval
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.engine.rows import Row
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.grey_scale import EXTREMES
from gpuvoltex.features.ranks import percentiles_of

_SKETCH = 50 - 50 * np.cos(np.linspace(0, np.pi, 513))
"""The percentiles that are kept of each region, closest in the tails, where ranges end."""


def checked(common_range: Any) -> tuple[float, float]:
    """As a pair of percentiles."""
    if isinstance(common_range, str) and common_range != "extremes":
        raise ValueError(
            f'common_range must be "extremes" or two percentiles, not {common_range!r}'
        )
    return (
        EXTREMES
        if isinstance(common_range, str)
        else interval("common_range", common_range, EXTREMES)
    )


@dataclass(frozen=True)
class _Sketch(Family):
    extremes_only: bool

    def columns(self, depth: int) -> list[str]:
        return [f"percentile_{share:g}" for share in (EXTREMES if self.extremes_only else _SKETCH)]

    def compute(self, batch: Batch) -> NDArray[np.float64]:
        if self.extremes_only:
            return np.stack([batch.least, batch.greatest], axis=1)
        return percentiles_of(batch, batch.voxels, _SKETCH)

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        raise AssertionError("every region has percentiles")


@dataclass(kw_only=True, eq=False, repr=False)
class SketchRecipe(Recipe):
    wanted: tuple[float, float] = EXTREMES

    def clips_strays(self) -> bool:
        return False

    def parts(self) -> list[Family]:
        return [_Sketch(self.wanted == EXTREMES)]


def sketching(recipe: Recipe, wanted: tuple[float, float]) -> SketchRecipe:
    """Reads and preprocesses as the recipe does."""
    sketch = SketchRecipe(**recipe.shared(), wanted=wanted)
    vars(sketch)["voxel_size_"] = recipe.remembered_voxel_size()
    return sketch


def percentiles_of_cohort(
    rows: Iterable[Row], wanted: tuple[float, float]
) -> tuple[float, float] | None:
    """Those percentiles of all the regions' voxels together; None if no region could be read."""
    read = [row for row in rows if row.voxels]
    if not read:
        return None
    sketches = np.array([row.features for row in read])
    low, high = sketches[:, 0].min(), sketches[:, -1].max()
    if wanted != EXTREMES:
        voxels = np.array([row.voxels for row in read], float)
        low, high = (_percentile(sketches, voxels, share) for share in wanted)
    if low == high:
        raise ValueError(f"the cohort's common range is the one value {low:g}; give a value_range")
    return float(low), float(high)


def _percentile(sketches: NDArray[np.float64], voxels: NDArray[np.float64], share: float) -> float:
    """The least sketched value with that share of all voxels at or below it."""
    candidates, regions = np.unique(sketches), np.arange(len(sketches))

    def reaches(value: float) -> bool:
        upper = (sketches <= value).sum(axis=1)
        lower, upper = np.maximum(upper - 1, 0), np.minimum(upper, len(_SKETCH) - 1)
        start, stop = sketches[regions, lower], sketches[regions, upper]
        between = np.divide(value - start, stop - start, np.zeros(len(start)), where=stop > start)
        below = _SKETCH[lower] + between * (_SKETCH[upper] - _SKETCH[lower])
        return bool(below @ voxels >= share * voxels.sum())

    return float(candidates[min(bisect_left(candidates, True, key=reaches), len(candidates) - 1)])
