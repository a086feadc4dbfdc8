"""IBSI's eight families as one set of columns, so that they share the levels and the counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import layout_of
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.constants import NEIGHBOUR_COUNTS
from gpuvoltex.core.directions import DIRECTIONS, Offset
from gpuvoltex.core.errors import SampleError
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.ibsi import first_order, glcm, glrlm, glszm_gldzm, ngtdm_ngldm
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.matrices import Floats
from gpuvoltex.regions.stack import WORTH_A_THREAD

_BYTES_PER_VOXEL, _BYTES_PER_CELL = 48, 12
_MOST_VOXELS = 2**30
"""Indices must fit 32 bits."""


class _Kind(NamedTuple):
    compute: Callable[[DiscretisedRegion], Columns]
    tags: tuple[str, ...]
    endings: tuple[str, ...] | None = ("3D",)
    """None where they depend on how directions are aggregated."""


FAMILIES = {
    "glcm": _Kind(glcm.glcm_features, glcm.TAGS, None),
    "glrlm": _Kind(glrlm.glrlm_features, glrlm.TAGS, None),
    "glszm": _Kind(glszm_gldzm.zone_features, glszm_gldzm.GLSZM_TAGS),
    "gldzm": _Kind(glszm_gldzm.zone_features, glszm_gldzm.GLDZM_TAGS),
    "ngtdm": _Kind(ngtdm_ngldm.neighbourhood_features, ngtdm_ngldm.NGTDM_TAGS),
    "ngldm": _Kind(ngtdm_ngldm.neighbourhood_features, ngtdm_ngldm.NGLDM_TAGS),
    "stats": _Kind(first_order.value_features, first_order.VALUE_TAGS, ("",)),
    "histogram": _Kind(first_order.level_features, first_order.LEVEL_TAGS, ("",)),
}


@dataclass(frozen=True)
class IbsiFeatures(Family):
    families: tuple[str, ...]
    aggregations: tuple[str, ...]
    bins: Binning
    directions: tuple[Offset, ...] = DIRECTIONS
    reads_morphological_mask = True

    @property
    def watched_binning(self) -> Binning | None:
        return None if self.families == ("stats",) else self.bins

    @cached_property
    def _names(self) -> list[str]:
        numbered = [f"dir{DIRECTIONS.index(step)}" for step in self.directions]
        ways = (numbered if way == "dir" else [way] for way in self.aggregations)
        aggregated = [f"3D_{ending}" for endings in ways for ending in endings]
        return [
            f"{tag}_{ending}".rstrip("_")
            for _, tags, endings in map(FAMILIES.__getitem__, self.families)
            for ending in endings or aggregated
            for tag in tags
        ]

    def columns(self, depth: int) -> list[str]:
        return list(self._names)

    def compute(self, batch: Batch) -> Floats:
        region = DiscretisedRegion(
            batch, self.bins, self.families, self.aggregations, self.directions
        )
        self._check_size(batch, region.levels if self.watched_binning else 1)

        def run(step: Callable[[DiscretisedRegion], Columns]) -> Columns:
            with np.errstate(all="ignore"):  # What is undefined becomes NaN, and is explained.
                return step(region)

        if set(self.families) - {"stats", "histogram"}:
            _ = region.bordered, region.histogram  # Before the threads part, so they are made once.
        steps = dict.fromkeys(FAMILIES[name].compute for name in self.families)
        each = batch.backend.map if batch.values.size >= WORTH_A_THREAD else map
        found = {name: rows for part in each(run, steps) for name, rows in part.items()}
        features = np.concatenate([found[name] for name in self.families]).T
        return np.where(np.isfinite(features), features, np.nan)

    def _check_size(self, batch: Batch, levels: int) -> None:
        cells = len(self.directions) * levels * max(levels, NEIGHBOUR_COUNTS, *batch.shape)
        # With more than 16 bits, nearly every value may be distinct, and `stats` lists them all.
        wide = "stats" in self.families and batch.values.dtype.itemsize > 2
        voxels = math.prod(side + 2 for side in batch.shape)
        if batch.is_packed:
            voxels = int((layout_of(batch.values).shapes + 2).prod(axis=1).max())
        needed = voxels * _BYTES_PER_VOXEL * (2 if wide else 1) + cells * _BYTES_PER_CELL
        if needed > batch.backend.whole_memory or voxels > _MOST_VOXELS:
            raise SampleError(
                batch.names[0],
                f"IBSI's features need the region's box in memory, and {batch.shape} at {levels}"
                " levels does not fit; use a mask, patch, resample or a larger max_memory",
            )

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        names = [self._names[number] for number in np.flatnonzero(undefined)]
        unpaired = [name for name in names if name.startswith(("cm_", "ngt_"))]
        reasons = []
        if any("_dir" not in name for name in unpaired):
            reasons.append("no two voxels of the region touch")
        elif unpaired:
            numbers = list(dict.fromkeys(name.rpartition("_dir")[2] for name in unpaired))
            reasons.append(f"the region has no pair of voxels in direction {listed(numbers, 13)}")
        if others := [name for name in names if name not in unpaired]:
            reasons.append(f"the formula of {listed(others)} gives no finite number for its values")
        return "; ".join(reasons)
