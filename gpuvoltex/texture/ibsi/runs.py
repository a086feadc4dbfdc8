"""The 16 features of the run length matrix."""

import numpy as np

from gpuvoltex.core.directions import DIRECTIONS
from gpuvoltex.texture.ibsi import emphases
from gpuvoltex.texture.ibsi.levelled import Columns, Levelled, over_directions

TAGS = emphases.tags("rlm", "sr", "lr", "r", "rl", "r", "rl")


def run_features(region: Levelled) -> Columns:
    backend, voxels = region.backend, region.batch.voxels
    counts = backend.runs(region.bordered, region.levels)
    in_longer_runs = (counts * (backend.xp.arange(counts.shape[-1]) + 1)).sum(axis=-1)
    counts[..., 0] = backend.asarray(region.histogram)[:, None] - in_longer_runs
    cells = emphases.Cells.of_matrices(
        backend.xp.concatenate([counts, counts.sum(axis=1)[:, None]], 1)
    )
    covered = np.outer(voxels, [1] * len(DIRECTIONS) + [len(DIRECTIONS)])
    measures = emphases.emphases(cells, region.levels, covered.ravel())
    return over_directions(TAGS, measures[: len(TAGS)].reshape(-1, *covered.shape))
