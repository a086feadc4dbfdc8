"""The intraclass correlation of features that were measured several times in each region."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
FEWEST_REGIONS = 3


class Reliability:
    """ICC(1,1) of Shrout and Fleiss (1979), for one measurement by a rater drawn at random.

    It takes one region after another, so memory does not grow with their number.
    """

    def __init__(self, repeats: int, features: int) -> None:
        self._repeats = repeats
        self.regions, self._mean, self._between, self._within = np.zeros((4, features))

    def add(self, measurements: Floats) -> None:
        """(repeats, features) of one region. It is left out of any feature that has a NaN."""
        known = np.isfinite(measurements).all(axis=0)
        values = np.where(known, measurements, self._mean)
        mean = values[0] + (values - values[0]).mean(axis=0)
        self.regions += known
        step = mean - self._mean
        self._mean += step / self.regions.clip(min=1)
        self._between += step * (mean - self._mean)
        self._within += ((values - mean) ** 2).sum(axis=0)

    def columns(self) -> dict[str, Any]:
        from scipy.stats import f

        n, k = self.regions, self._repeats
        are_few = n < FEWEST_REGIONS
        is_constant = self._between * k + self._within <= (1e-12 * self._mean) ** 2 * n * k
        with np.errstate(all="ignore"):
            freedoms = n - 1, n * (k - 1)
            ratio = (k * self._between / freedoms[0]) / (self._within / freedoms[1])
            ratios = ratio, ratio / f.ppf(0.975, *freedoms), ratio * f.ppf(0.975, *freedoms[::-1])
            icc, low, high = np.where(
                are_few | is_constant, np.nan, 1 - k / (np.array(ratios) + k - 1)
            )
        notes = [
            f"it is defined in fewer than {FEWEST_REGIONS} regions",
            "it is the same everywhere",
        ]
        note = np.select([are_few, is_constant], notes, "")
        return {"icc": icc, "low": low, "high": high, "regions": n.astype(int), "note": note}
