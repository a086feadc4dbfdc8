"""The 25 features of the grey level co-occurrence matrix."""

import numpy as np

from gpuvoltex.backends.protocol import Sums
from gpuvoltex.core.sums import MatrixSums
from gpuvoltex.features.haralick import haralick_measures
from gpuvoltex.features.ibsi import counting
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

TAGS = tuple(
    f"cm_{name}"
    for name in """joint_max joint_avg joint_var joint_entr diff_avg diff_var diff_entr sum_avg
    sum_var sum_entr energy contrast dissimilarity inv_diff inv_diff_norm inv_diff_mom
    inv_diff_mom_norm inv_var corr auto_corr clust_tend clust_shade clust_prom info_corr1
    info_corr2""".split()
)


def sums_of(region: DiscretisedRegion) -> Sums:
    if region.is_streamed:
        return counting.glcm_sums(region.batch, region.binning, region.directions)
    return region.backend.glcm_sums(
        region.bordered, region.tops, region.directions, region.needs_each_direction
    )


def glcm_features(region: DiscretisedRegion) -> Columns:
    found = measures(MatrixSums(*sums_of(region).transpose(2, 0, 1)))
    return {"glcm": region.aggregated(np.array([found[tag] for tag in TAGS]))}


def measures(sums: MatrixSums) -> Columns:
    """By their tags, and also `mcc`."""
    known = haralick_measures(sums)
    mean = known["sum_average"] / 2
    return {
        "cm_joint_max": sums.largest,
        "cm_joint_avg": mean,
        "cm_joint_var": known["variance"],
        "cm_joint_entr": known["entropy"],
        "cm_diff_avg": sums.difference_mean,
        "cm_diff_var": known["difference_variance"],
        "cm_diff_entr": known["difference_entropy"],
        "cm_sum_avg": known["sum_average"],
        "cm_sum_var": known["sum_variance"],
        "cm_sum_entr": known["sum_entropy"],
        "cm_energy": known["energy"],
        "cm_contrast": known["contrast"],
        "cm_dissimilarity": sums.difference_mean,
        "cm_inv_diff": sums.inverse_difference,
        "cm_inv_diff_norm": sums.normalised_inverse_difference,
        "cm_inv_diff_mom": known["homogeneity"],
        "cm_inv_diff_mom_norm": sums.normalised_homogeneity,
        "cm_inv_var": sums.inverse_variance,
        "cm_corr": known["correlation"],
        "cm_auto_corr": known["correlation"] * known["variance"] + mean**2,
        "cm_clust_tend": known["sum_variance"],
        "cm_clust_shade": sums.cluster_shade,
        "cm_clust_prom": sums.cluster_prominence,
        "cm_info_corr1": known["imc1"],
        "cm_info_corr2": known["imc2"],
        "mcc": known["mcc"],
    }
