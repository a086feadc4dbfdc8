"""The 25 features of the co-occurrence matrix."""

import numpy as np

from gpuvoltex.core.arrays import to_host
from gpuvoltex.core.constants import HARALICK
from gpuvoltex.core.directions import DIRECTIONS
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion, total
from gpuvoltex.features.matrices import measures_of

TAGS = tuple(
    f"cm_{name}"
    for name in """joint_max joint_avg joint_var joint_entr diff_avg diff_var diff_entr sum_avg
    sum_var sum_entr energy contrast dissimilarity inv_diff inv_diff_norm inv_diff_mom
    inv_diff_mom_norm inv_var corr auto_corr clust_tend clust_shade clust_prom info_corr1
    info_corr2""".split()
)


def glcm_features(region: DiscretisedRegion) -> Columns:
    backend, levels, quantized = region.backend, region.levels, region.quantized
    counts = backend.cooccurrence(quantized, levels, DIRECTIONS, quantized.shape[1], True)
    parts = region.to_measure(counts)
    found = np.concatenate([to_host(measures_of(backend, part, False, True)) for part in parts], 1)
    haralick, largest, differences, sums = np.split(
        found, len(HARALICK) + np.array([0, 1, 1 + levels]), axis=-1
    )
    known = dict(zip(HARALICK, np.moveaxis(haralick, -1, 0), strict=True))

    gap = np.arange(levels)
    relative_gap = gap / region.tops[:, None, None]
    mean, mean_gap = known["sum_average"] / 2, total(gap * differences)
    deviation = np.arange(2, 2 * levels + 1) - known["sum_average"][..., None]
    cubes = deviation * deviation * deviation * sums
    features = {
        "cm_joint_max": largest[..., 0],
        "cm_joint_avg": mean,
        "cm_joint_var": known["variance"],
        "cm_joint_entr": known["entropy"],
        "cm_diff_avg": mean_gap,
        "cm_diff_var": known["difference_variance"],
        "cm_diff_entr": known["difference_entropy"],
        "cm_sum_avg": known["sum_average"],
        "cm_sum_var": known["sum_variance"],
        "cm_sum_entr": known["sum_entropy"],
        "cm_energy": known["energy"],
        "cm_contrast": known["contrast"],
        "cm_dissimilarity": mean_gap,
        "cm_inv_diff": total(differences / (1 + gap)),
        "cm_inv_diff_norm": total(differences / (1 + relative_gap)),
        "cm_inv_diff_mom": known["homogeneity"],
        "cm_inv_diff_mom_norm": total(differences / (1 + relative_gap**2)),
        "cm_inv_var": total(differences * ((gap > 0) / gap.clip(1) ** 2)),
        "cm_corr": known["correlation"],
        "cm_auto_corr": known["correlation"] * known["variance"] + mean**2,
        "cm_clust_tend": known["sum_variance"],
        "cm_clust_shade": total(cubes),
        "cm_clust_prom": total(cubes * deviation),
        "cm_info_corr1": known["imc1"],
        "cm_info_corr2": known["imc2"],
    }
    return {"glcm": region.aggregated(np.array([features[tag] for tag in TAGS]))}
