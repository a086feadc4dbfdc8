"""The features of the neighbourhood grey tone difference and grey level dependence matrices."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.constants import NEIGHBOUR_COUNTS
from gpuvoltex.texture.ibsi import emphases
from gpuvoltex.texture.ibsi.levelled import Columns, Levelled, total
from gpuvoltex.texture.matrices import Floats

TONE_TAGS = ("ngt_coarseness", "ngt_contrast", "ngt_busyness", "ngt_complexity", "ngt_strength")
DEPENDENCE_TAGS = (*emphases.tags("ngl", "ld", "hd", "c", "dc", "dc", "dc"), "ngl_dc_energy")
_COARSEST = 1e6
"""IBSI's coarseness of a flat region."""


def neighbourhood_features(region: Levelled) -> Columns:
    counts = to_host(region.backend.neighbourhoods(region.bordered, region.levels))
    dependences, gaps = counts[:, :, 0], counts[:, :, 1]
    rows: dict[str, Floats] = {}
    if "ngldm" in region.families:
        cells = emphases.Cells.of_matrices(dependences)
        measures = emphases.emphases(cells, region.levels, region.batch.voxels)
        rows.update(zip(DEPENDENCE_TAGS, measures, strict=True))
    if "ngtdm" in region.families:
        with_neighbours = dependences.sum(axis=-1) - gaps[..., 0]
        differences = total(gaps[..., 1:] / np.arange(1, NEIGHBOUR_COUNTS))
        rows.update(zip(TONE_TAGS, _tones(with_neighbours, differences), strict=True))
    return {f"{tag}_3D": row for tag, row in rows.items()}


def _tones(counts: NDArray[np.int64], differences: Floats) -> Floats:
    """From each level's voxels, and their summed distance from their neighbours' mean."""
    voxels, taken = counts.sum(axis=1), (counts > 0).sum(axis=1)
    # Only levels that are taken form pairs, so they move to the front.
    order = np.argsort(counts == 0, axis=1, kind="stable")[:, : max(taken.max(), 1)]
    share = np.take_along_axis(counts, order, 1) / voxels[:, None]
    level, weighted = order + 1.0, share * np.take_along_axis(differences, order, 1)
    both = (share[:, :, None] > 0) & (share[:, None] > 0)

    def each_with_each(operation: np.ufunc, values: Floats) -> Floats:
        return operation(values[:, :, None], values[:, None])

    def over_pairs(terms: Floats) -> Floats:
        return total(total(np.where(both, terms, 0)))

    gap, shares = abs(each_with_each(np.subtract, level)), each_with_each(np.add, share)
    difference, mean_difference = total(differences), total(weighted)
    spread = over_pairs(each_with_each(np.multiply, share) * gap**2)
    unevenness = over_pairs(
        abs(each_with_each(np.subtract, level * np.take_along_axis(counts, order, 1)))
    )
    features = [
        np.where(mean_difference > 0, 1 / mean_difference, _COARSEST),
        spread / np.maximum(taken * (taken - 1), 1) * difference / voxels,
        np.where(unevenness > 0, mean_difference * voxels / unevenness, 0),
        over_pairs(gap * each_with_each(np.add, weighted) / shares) / voxels,
        np.where(difference > 0, over_pairs(shares * gap**2) / difference, 0),
    ]
    return np.where(voxels > 0, features, np.nan)
