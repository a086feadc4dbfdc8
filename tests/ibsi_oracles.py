"""IBSI's manual in plain loops over voxels, sharing no code with the library."""

from collections import Counter
from itertools import product

import numpy as np
from scipy import ndimage, stats

from tests.oracles import DIRECTIONS, entropy, haralick, pairs

_AROUND = [step for step in product((-1, 0, 1), repeat=3) if any(step)]
_NAMES = {
    "rlm": "sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu rlnu_norm r_perc gl_var"
    " rl_var rl_entr",
    "szm": "sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu zsnu_norm z_perc gl_var"
    " zs_var zs_entr",
    "dzm": "sde lde lgze hgze sdlge sdhge ldlge ldhge glnu glnu_norm zdnu zdnu_norm z_perc gl_var"
    " zd_var zd_entr",
    "ngl": "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm dcnu dcnu_norm dc_perc gl_var"
    " dc_var dc_entr dc_energy",
}


def _emphases(prefix, things, voxels):
    """`things` are (level, size), one for each run, zone or voxel."""
    i, j = np.array(things, float).T
    n = len(things)
    by_level, by_size, cells = (np.array(list(Counter(c).values())) for c in (i, j, things))
    means = [j**-2, j**2, i**-2, i**2, (i * j) ** -2, (i / j) ** 2, (j / i) ** 2, (i * j) ** 2]
    values = [terms.mean() for terms in means]
    values += [(by**2).sum() / n**power for by in (by_level, by_size) for power in (1, 2)]
    values += [n / voxels, i.var(), j.var(), entropy(cells / n), ((cells / n) ** 2).sum()]
    return {f"{prefix}_{name}": v for name, v in zip(_NAMES[prefix].split(), values, strict=False)}


def _of_pairs(counts):
    p = counts / counts.sum() if counts.any() else np.full(counts.shape, np.nan)
    i, j = np.indices(p.shape) + 1
    gap, mean, levels, h = abs(i - j), (i * p).sum(), len(p), haralick(counts)
    weights = {
        "joint_avg": i,
        "joint_var": (i - mean) ** 2,
        "diff_avg": gap,
        "dissimilarity": gap,
        "inv_diff": 1 / (1 + gap),
        "inv_diff_norm": 1 / (1 + gap / levels),
        "inv_diff_mom_norm": 1 / (1 + gap**2 / levels**2),
        "inv_var": np.where(gap, 1 / np.maximum(gap, 1) ** 2, 0),
        "auto_corr": i * j,
        "clust_tend": (i + j - 2 * mean) ** 2,
        "clust_shade": (i + j - 2 * mean) ** 3,
        "clust_prom": (i + j - 2 * mean) ** 4,
    }
    shared = "energy joint_entr corr contrast inv_diff_mom joint_var sum_avg sum_entr sum_var"
    shared += " diff_entr diff_var info_corr1 info_corr2"
    found = dict(zip(shared.split(), h, strict=False), joint_max=p.max())
    found |= {name: (weight * p).sum() for name, weight in weights.items()}
    return {f"cm_{name}": value for name, value in found.items()}


def _pooled(each, merged):
    found = {}
    for tag in merged:
        known = [values[tag] for values in each if not np.isnan(values[tag])]
        found |= {
            f"{tag}_3D_avg": np.mean(known) if known else np.nan,
            f"{tag}_3D_comb": merged[tag],
        }
        found |= {f"{tag}_3D_dir{n}": values[tag] for n, values in enumerate(each)}
    return found


def _moved(voxel, step, times=1):
    return tuple(at + times * by for at, by in zip(voxel, step, strict=True))


def _runs(grey, step):
    runs = []
    for voxel, level in grey.items():
        if grey.get(_moved(voxel, step, -1)) != level:
            length = 1
            while grey.get(_moved(voxel, step, length)) == level:
                length += 1
            runs.append((level, length))
    return runs


def _ngtdm_features(around):
    names = "coarseness contrast busyness complexity strength".split()
    gaps = [(level, abs(level - np.mean(near))) for level, near in around if near]
    if not gaps:
        return {f"ngt_{name}": np.nan for name in names}
    n, taken = len(gaps), sorted({level for level, _ in gaps})
    p = {i: sum(level == i for level, _ in gaps) / n for i in taken}
    s = {i: sum(gap for level, gap in gaps if level == i) for i in taken}
    both = list(product(taken, taken))
    weighted = sum(p[i] * s[i] for i in taken)
    plain = sum(s.values())
    uneven = round(sum(abs(i * p[i] - j * p[j]) for i, j in both), 12)
    spread = sum(p[i] * p[j] * (i - j) ** 2 for i, j in both)
    values = [
        1 / weighted if weighted else 1e6,
        spread / max(len(taken) * (len(taken) - 1), 1) * plain / n,
        weighted / uneven if uneven else 0,
        sum(abs(i - j) * (p[i] * s[i] + p[j] * s[j]) / (p[i] + p[j]) for i, j in both) / n,
        sum((p[i] + p[j]) * (i - j) ** 2 for i, j in both) / plain if plain else 0,
    ]
    return {f"ngt_{name}": value for name, value in zip(names, values, strict=True)}


def _statistics(x):
    p10, p25, median, p75, p90 = np.percentile(x, [10, 25, 50, 75, 90])
    middle, flat = x[(x >= p10) & (x <= p90)], np.ptp(x) == 0
    return {
        "mean": x.mean(),
        "var": x.var(),
        "skew": 0 if flat else stats.skew(x),
        "kurt": 0 if flat else stats.kurtosis(x),
        "median": median,
        "min": x.min(),
        "p10": p10,
        "p90": p90,
        "max": x.max(),
        "iqr": p75 - p25,
        "range": np.ptp(x),
        "mad": abs(x - x.mean()).mean(),
        "rmad": abs(middle - middle.mean()).mean() if len(middle) else np.nan,
        "medad": abs(x - median).mean(),
        "cov": 0 if flat else x.std() / x.mean(),
        "qcod": (p75 - p25) / (p75 + p25) if p75 > p25 else 0,
    }


def features(volume, levels, count, morphological_mask=None):
    """`levels` are from 0, and -1 outside."""
    region = levels >= 0
    grey = {tuple(voxel): int(levels[tuple(voxel)]) + 1 for voxel in np.argwhere(region).tolist()}
    matrices = [pairs(levels, count, step) + pairs(levels, count, step).T for step in DIRECTIONS]
    found = _pooled(list(map(_of_pairs, matrices)), _of_pairs(sum(matrices)))
    runs = [_runs(grey, step) for step in DIRECTIONS]
    merged = _emphases("rlm", [run for some in runs for run in some], 13 * len(grey))
    found |= _pooled([_emphases("rlm", some, len(grey)) for some in runs], merged)

    padded = np.pad(region if morphological_mask is None else morphological_mask, 1)
    depths = ndimage.distance_transform_cdt(padded, "taxicab")[1:-1, 1:-1, 1:-1]
    sizes, distances = [], []
    for level in np.unique(levels[region]):
        zones, number = ndimage.label(levels == level, np.ones((3, 3, 3)))
        sizes += [(level + 1, size) for size in np.bincount(zones.ravel())[1:]]
        distances += [(level + 1, d) for d in ndimage.minimum(depths, zones, range(1, number + 1))]
    around = [
        (level, [grey[other] for step in _AROUND if (other := _moved(voxel, step)) in grey])
        for voxel, level in grey.items()
    ]
    dependences = [(level, near.count(level) + 1) for level, near in around]
    undirected = _ngtdm_features(around)
    for prefix, things in ("szm", sizes), ("dzm", distances), ("ngl", dependences):
        undirected |= _emphases(prefix, things, len(grey))
    found |= {f"{tag}_3D": value for tag, value in undirected.items()}

    x, numbers = np.asarray(volume, float)[region], levels[region] + 1.0
    own = {**_statistics(x), "energy": (x**2).sum(), "rms": np.sqrt((x**2).mean())}
    histogram = np.bincount(levels[region], minlength=count)
    slope = np.gradient(histogram) if count > 1 else np.zeros(1)
    modes = np.flatnonzero(histogram == histogram.max()) + 1
    binned = {
        **_statistics(numbers),
        "mode": min(modes, key=lambda mode: round(abs(mode - numbers.mean()), 9)),
        "entropy": entropy(histogram / len(x)),
        "uniformity": ((histogram / len(x)) ** 2).sum(),
        "max_grad": slope.max(),
        "max_grad_g": slope.argmax() + 1,
        "min_grad": slope.min(),
        "min_grad_g": slope.argmin() + 1,
    }
    found |= {f"stat_{name}": value for name, value in own.items()}
    return found | {f"ih_{name}": value for name, value in binned.items()}
