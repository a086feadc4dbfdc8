"""The 16 features of the run length matrix."""

import numpy as np

from gpuvoltex.backends.protocol import Sums
from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

TAGS = emphases.tags("rlm", "sr", "lr", "r", "rl", "r", "rl")


def sums_of(region: DiscretisedRegion, weights: tuple[int, ...] | None = None) -> Sums:
    counted = region.bordered, region.histogram, region.directions, region.needs_each_direction
    return region.backend.glrlm_sums(*counted, weights or (1,) * len(region.directions))


def glrlm_features(region: DiscretisedRegion) -> Columns:
    sums, count = sums_of(region), len(region.directions)
    covered = np.outer(region.voxels, [*[1] * count, count])
    return {"glrlm": region.aggregated(emphases.emphases(sums, covered)[: len(TAGS)])}
