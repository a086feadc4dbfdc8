"""The features of the neighbourhood grey tone difference and grey level dependence matrices."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.constants import NEIGHBOUR_COUNTS
from gpuvoltex.features.ibsi import emphases
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion, total
from gpuvoltex.features.matrices import Floats

NGTDM_TAGS = ("ngt_coarseness", "ngt_contrast", "ngt_busyness", "ngt_complexity", "ngt_strength")
NGLDM_TAGS = (*emphases.tags("ngl", "ld", "hd", "c", "dc", "dc", "dc"), "ngl_dc_energy")
_COARSEST = 1e6
"""IBSI's coarseness of a flat region."""


def neighbourhood_features(region: DiscretisedRegion) -> Columns:
    counts = to_host(region.backend.neighbourhoods(region.bordered, region.levels))
    dependences, gaps = counts[:, :, 0], counts[:, :, 1]
    columns: Columns = {}
    if "ngldm" in region.families:
        cells = emphases.Cells.of_matrices(dependences)
        columns["ngldm"] = emphases.emphases(cells, region.levels, region.batch.voxels)
    if "ngtdm" in region.families:
        with_neighbours = dependences.sum(axis=-1) - gaps[..., 0]
        differences = total(gaps[..., 1:] / np.arange(1, NEIGHBOUR_COUNTS))
        columns["ngtdm"] = _ngtdm_features(with_neighbours, differences)
    return columns


def _ngtdm_features(counts: NDArray[np.int64], differences: Floats) -> Floats:
    """From each level's voxels, and their summed distance from their neighbours' mean."""
    voxels, present = counts.sum(axis=1), counts > 0
    taken, level = present.sum(axis=1), np.arange(1, counts.shape[1] + 1)
    share = counts / voxels[:, None]
    weighted, difference = share * differences, total(differences)
    # Sums over pairs of levels follow from sums over levels, all but complexity's.
    variance = total(share * (level - total(share * level)[:, None]) ** 2)
    count, first, second = ((present * level**power).sum(axis=1)[:, None] for power in range(3))
    squared_gaps = count * level**2 - 2 * first * level + second
    # In order, each term is above as many as come before it, and below the others.
    rank = np.arange(counts.shape[1]) - (counts.shape[1] - count)
    unevenness = 2 * (np.sort(level * counts) * (2 * rank + 1 - count)).sum(axis=1)
    features = [
        np.where(difference > 0, 1 / total(weighted), _COARSEST),
        2 * variance / np.maximum(taken * (taken - 1), 1) * difference / voxels,
        np.where(unevenness > 0, total(weighted) * voxels / unevenness, 0),
        _complexity(share, weighted) / voxels,
        np.where(difference > 0, 2 * total(share * squared_gaps) / difference, 0),
    ]
    return np.where(voxels > 0, features, np.nan)


def _complexity(share: Floats, weighted: Floats) -> Floats:
    level, shares = np.arange(share.shape[1], dtype=float), np.where(share > 0, share, np.inf)
    terms = abs(level[:, None] - level) / (shares[:, :, None] + shares[:, None])
    return 2 * total(weighted * terms.sum(axis=1))  # Row by row, so empty levels change no bit.
