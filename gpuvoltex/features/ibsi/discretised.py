"""What the families read of a batch, each part made once, and how they name what they return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.protocol import Backend, Bordered
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import Offset
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning, whole_histogram
from gpuvoltex.features.matrices import Floats

Columns = dict[str, Floats]
"""(columns, n) of each family that was asked for."""

AGGREGATIONS = "avg", "comb", "dir"


@dataclass(frozen=True)
class DiscretisedRegion:
    batch: Batch
    binning: Binning
    families: tuple[str, ...]
    aggregations: tuple[str, ...]
    directions: tuple[Offset, ...]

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
        return whole_histogram(self.batch, self.binning, self.quantized)

    @property
    def needs_each_direction(self) -> bool:
        return self.aggregations != ("comb",)

    def aggregated(self, measures: Floats) -> Floats:
        """(columns, n) from (tags, n, directions + 1). The average leaves out any that is NaN."""
        each, rows = measures[..., :-1], []
        for name in self.aggregations:
            if name == "avg":
                known = each == each
                rows.append(total(np.where(known, each, 0)) / known.sum(axis=-1))
            else:
                rows.extend([measures[..., -1]] if name == "comb" else each.transpose(2, 0, 1))
        return np.concatenate(rows)


def total(terms: Floats) -> Floats:
    """Along the last axis and in order, so that empty levels at the top change no bit."""
    return terms.cumsum(axis=-1)[..., -1]
