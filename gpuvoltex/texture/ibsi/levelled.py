"""What the families read of a batch, each part made once, and how they name what they return."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.bordered import Bordered
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.constants import OUTSIDE
from gpuvoltex.core.directions import DIRECTIONS
from gpuvoltex.texture.batch import Batch
from gpuvoltex.texture.levels import Binning
from gpuvoltex.texture.matrices import Floats

Columns = dict[str, Floats]
"""One value for each volume, by IBSI's tag."""

POOLED = ("3D_avg", "3D_comb")
EACH_DIRECTION = tuple(f"3D_dir{number}" for number in range(len(DIRECTIONS)))


@dataclass(frozen=True)
class Levelled:
    batch: Batch
    binning: Binning
    families: tuple[str, ...]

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
        return Bordered.of(self.quantized, OUTSIDE)

    @cached_property
    def histogram(self) -> NDArray[np.int64]:
        return to_host(self.backend.histogram(self.quantized, self.levels))


def total(terms: Floats) -> Floats:
    """Along the last axis and in order, so that empty levels at the top change no bit."""
    return terms.cumsum(axis=-1)[..., -1]


def over_directions(tags: tuple[str, ...], measures: Floats) -> Columns:
    """From (tags, n, 13 directions and their merger). A direction that is NaN is left out."""
    each = measures[..., :-1]
    known = ~np.isnan(each)
    mean = total(np.where(known, each, 0)) / known.sum(axis=-1)
    parts = zip(
        POOLED + EACH_DIRECTION, [mean, measures[..., -1], *np.moveaxis(each, -1, 0)], strict=True
    )
    return {f"{tag}_{way}": row for way, rows in parts for tag, row in zip(tags, rows, strict=True)}
