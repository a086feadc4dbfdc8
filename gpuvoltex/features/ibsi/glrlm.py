"""The 16 features of the run length matrix."""

import numpy as np

from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

TAGS = emphases.tags("rlm", "sr", "lr", "r", "rl", "r", "rl")


def glrlm_features(region: DiscretisedRegion) -> Columns:
    directions = region.directions
    sums = region.backend.glrlm_sums(
        region.bordered, region.histogram, directions, region.needs_each_direction
    )
    covered = np.outer(region.batch.voxels, [*[1] * len(directions), len(directions)])
    return {"glrlm": region.aggregated(emphases.emphases(sums, covered)[: len(TAGS)])}
