"""The levels of one call of an array function."""

import warnings

import numpy as np

from gpuvoltex.backends.protocol import Bins
from gpuvoltex.core.checks import grey_scale
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.texture.batch import Batch
from gpuvoltex.texture.features import listed
from gpuvoltex.texture.levels import CROWDED, Binning, crowded
from gpuvoltex.texture.stack import Stack


class Quantizer:
    """Sets each stack's bins, and gathers the volumes that they serve badly into one warning."""

    def __init__(
        self,
        levels: int,
        bin_width: float | None,
        value_range: tuple[float, float] | None,
        percentiles: tuple[float, float] | None,
    ) -> None:
        self._range, self._percentiles = grey_scale(value_range, percentiles)
        self._binning = Binning.checked(levels, bin_width, self._range[0] if self._range else None)
        self._crowded: dict[str, None] = {}  # A stack may be worked on twice.

    def binned(self, stack: Stack) -> tuple[Batch, Bins]:
        batch = Batch.checked(stack, stack.survey(), self._range, self._percentiles)
        bins = self._binning.bins(batch)
        suspects = np.flatnonzero(crowded(batch, self._binning)).tolist()
        self._crowded.update((batch.names[n], None) for n in suspects)
        return batch, bins

    def warn(self) -> None:
        """The warning points at the array function's caller."""
        if self._crowded:
            warnings.warn(f"{listed(list(self._crowded))}: {CROWDED}", TextureWarning, stacklevel=3)
