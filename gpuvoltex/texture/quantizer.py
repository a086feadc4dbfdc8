"""The levels of one call of an array function."""

import warnings

import numpy as np

from gpuvoltex.backends.protocol import Bins
from gpuvoltex.core.cautions import Cautions
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.texture import strays
from gpuvoltex.texture.batch import Batch
from gpuvoltex.texture.grey_scale import GreyScale
from gpuvoltex.texture.levels import CROWDED, Binning, crowded
from gpuvoltex.texture.stack import Stack


class Quantizer:
    """Sets each stack's bins, and gathers the cautions about them into a few warnings."""

    def __init__(
        self,
        levels: int,
        bin_width: float | None,
        value_range: tuple[float, float] | None,
        percentiles: tuple[float, float] | None,
    ) -> None:
        self._scale = GreyScale.checked(value_range, percentiles, clips_strays=bin_width is None)
        start = self._scale.value_range[0] if self._scale.value_range else None
        self._binning, self._cautions = Binning.checked(levels, bin_width, start), Cautions()

    def binned(self, stack: Stack) -> tuple[Batch, Bins]:
        batch = self._scale.applied(Batch.checked(stack, stack.survey()))
        bins = self._binning.bins(batch)
        for n in np.flatnonzero(batch.strays).tolist():
            self._cautions.add(batch.names[n], strays.caution_about(batch.strays[n]))
        for n in np.flatnonzero(crowded(batch, self._binning)).tolist():
            self._cautions.add(batch.names[n], CROWDED)
        return batch, bins

    def warn(self) -> None:
        """The warnings point at the array function's caller."""
        for message in self._cautions.messages():
            warnings.warn(message, TextureWarning, stacklevel=3)
