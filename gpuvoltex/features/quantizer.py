"""The levels of one call of an array function."""

import copy
import warnings

import numpy as np

from gpuvoltex.backends.protocol import Bins
from gpuvoltex.core.cautions import Cautions
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.features import strays
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.grey_scale import GreyScale
from gpuvoltex.features.levels import ONE_BIN_DOMINATES, Binning, one_bin_dominates
from gpuvoltex.regions.stack import Stack


class Quantizer:
    """Sets each stack's bins, and gathers the cautions about them into a few warnings."""

    def __init__(self, scale: GreyScale, binning: Binning) -> None:
        self._scale, self._binning, self._cautions = scale, binning, Cautions()

    @classmethod
    def checked(
        cls,
        levels: int,
        bin_width: float | None,
        value_range: tuple[float, float] | None,
        percentiles: tuple[float, float] | None,
    ) -> "Quantizer":
        scale = GreyScale.checked(value_range, percentiles, clips_strays=bin_width is None)
        start = scale.value_range[0] if scale.value_range else None
        return cls(scale, Binning.checked(levels, bin_width, start))

    def for_filtered_images(self) -> "Quantizer":
        """It adds its cautions to these."""
        other = copy.copy(self)
        other._scale = self._scale.for_filtered_images()
        other._binning = self._binning.for_filtered_images()
        return other

    def binned(self, stack: Stack) -> tuple[Batch, Bins]:
        batch = self._scale.applied(Batch.checked(stack, stack.value_stats()))
        bins = self._binning.bins(batch)
        for n in np.flatnonzero(batch.strays).tolist():
            self._cautions.add(batch.names[n], strays.caution_about(batch.strays[n]))
        for n in np.flatnonzero(one_bin_dominates(batch, self._binning)).tolist():
            self._cautions.add(batch.names[n], ONE_BIN_DOMINATES)
        return batch, bins

    def warn(self, stacklevel: int = 3) -> None:
        """The warnings point at the array function's caller."""
        for message in self._cautions.messages():
            warnings.warn(message, TextureWarning, stacklevel=stacklevel)
