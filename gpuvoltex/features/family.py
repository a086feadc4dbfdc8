"""What a family of features is."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.features.batch import Batch
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.matrices import Floats


class Family(ABC):
    """Some columns of a descriptor, with checked settings."""

    any_shapes = True
    """Whether it takes a packed batch. If not, it gets one shape at a time."""
    reads_morphological_mask = False
    """Whether its box must hold the region as it was before resegmentation."""

    @property
    def reach(self) -> float:
        """How far beyond the region's box it reads in millimetres, if that is its measure."""
        return 0

    @property
    def needs_spacing(self) -> bool:
        return False

    def for_filtered_images(self) -> "Family | None":
        """The family as it describes those; None if it is only about shape."""
        return self

    def of_shape(self) -> "Family | None":
        """The part of it that filtered images leave out, if any."""
        return None

    @property
    def margin(self) -> tuple[int, int, int]:
        """How far beyond the region's box it reads, along z, y and x."""
        return 0, 0, 0

    @property
    def watched_binning(self) -> Binning | None:
        """The levels in which a range stretched by a few voxels would show, if that matters."""
        return None

    @abstractmethod
    def columns(self, depth: int) -> list[str]:
        """Their names, for volumes of this many slices."""

    @abstractmethod
    def compute(self, batch: Batch) -> Floats:
        """(n, columns), on the host."""

    @abstractmethod
    def explain(self, undefined: NDArray[np.bool_]) -> str:
        """Why these of one sample's columns are NaN."""
