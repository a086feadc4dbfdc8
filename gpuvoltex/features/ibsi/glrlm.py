"""The 16 features of the run length matrix."""

import numpy as np

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.directions import DIRECTIONS
from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

TAGS = emphases.tags("rlm", "sr", "lr", "r", "rl", "r", "rl")
_WORTH_TRIMMING = 2**14


def glrlm_features(region: DiscretisedRegion) -> Columns:
    backend, voxels = region.backend, region.batch.voxels
    counts = backend.runs(region.bordered, region.levels)
    if counts.size > _WORTH_TRIMMING:  # Runs are seldom as long as a side.
        taken = np.flatnonzero(to_host(counts.reshape(-1, counts.shape[-1]).max(axis=0)))
        counts = counts[..., : taken.max(initial=0) + 1]
    in_longer_runs = (counts * (backend.xp.arange(counts.shape[-1]) + 1)).sum(axis=-1)
    counts[..., 0] = backend.asarray(region.histogram)[:, None] - in_longer_runs
    matrices = backend.xp.concatenate(region.to_measure(counts), 1)
    covered = np.outer(voxels, np.ones(matrices.shape[1]))
    if "comb" in region.aggregations:
        covered[:, -1] *= len(DIRECTIONS)
    cells = emphases.Cells.of_matrices(matrices)
    measures = emphases.emphases(cells, region.levels, covered.ravel())
    return {"glrlm": region.aggregated(measures[: len(TAGS)].reshape(-1, *covered.shape))}
