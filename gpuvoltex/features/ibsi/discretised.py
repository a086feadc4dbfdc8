"""What the families read of a batch, each part made once, and how they name what they return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.protocol import Backend, Bordered
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import DIRECTIONS
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.matrices import Floats

Columns = dict[str, Floats]
"""(columns, n) of each family that was asked for."""

AGGREGATIONS = {
    "avg": ("3D_avg",),
    "comb": ("3D_comb",),
    "dir": tuple(f"3D_dir{number}" for number in range(len(DIRECTIONS))),
}


@dataclass(frozen=True)
class DiscretisedRegion:
    batch: Batch
    binning: Binning
    families: tuple[str, ...]
    aggregations: tuple[str, ...]

    @property
    def backend(self) -> Backend:
        return self.batch.backend

    @cached_property
    def tops(self) -> NDArray[np.int64]:
        """Each volume's number of levels."""
        return self.binning.counts(self.batch)

    @cached_property
    def levels(self) -> int:
        return int(self.tops.max())

    @cached_property
    def quantized(self) -> Array:
        return self.batch.quantized(slice(None), self.binning.bins(self.batch))

    @cached_property
    def bordered(self) -> Bordered:
        return self.backend.bordered(self.quantized, OUTSIDE)

    @cached_property
    def histogram(self) -> NDArray[np.int64]:
        return to_host(self.backend.histogram(self.quantized, self.levels))

    def to_measure(self, counts: Array) -> list[Array]:
        """From (n, 13, ...): the directions' matrices, then their merger, as far as needed."""
        merged = [counts.sum(axis=1)[:, None]] if "comb" in self.aggregations else []
        return merged if self.aggregations == ("comb",) else [counts, *merged]

    def aggregated(self, measures: Floats) -> Floats:
        """(columns, n) from (tags, n, those matrices). The average leaves out any that is NaN."""
        each = measures[..., : len(DIRECTIONS)]
        known = ~np.isnan(each)
        by_aggregation = {
            "avg": [total(np.where(known, each, 0)) / known.sum(axis=-1)],
            "comb": [measures[..., -1]],
            "dir": list(each.transpose(2, 0, 1)),
        }
        return np.concatenate([rows for name in self.aggregations for rows in by_aggregation[name]])


def total(terms: Floats) -> Floats:
    """Along the last axis and in order, so that empty levels at the top change no bit."""
    return terms.cumsum(axis=-1)[..., -1]
