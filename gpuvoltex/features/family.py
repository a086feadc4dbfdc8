"""What a family of features is, and what the families share."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.matrices import Floats


class Family(Protocol):
    """Some columns of a descriptor, with checked settings."""

    @property
    def margin(self) -> tuple[int, int, int]:
        """How far beyond the region's box it reads, along z, y and x."""

    @property
    def local(self) -> bool:
        """Whether a box that is larger than that changes no bit."""

    @property
    def any_shapes(self) -> bool:
        """Whether it takes a packed batch. If not, each shape is a batch of its own."""

    @property
    def binning(self) -> Binning | None:
        """The levels in which a range stretched by a few voxels would show, if that matters."""

    def columns(self, depth: int) -> list[str]:
        """Their names, for volumes of this many slices."""

    def compute(self, batch: Batch) -> Floats:
        """(n, columns), on the host."""

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        """Why these of one sample's columns are NaN."""
