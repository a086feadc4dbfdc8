"""Choosing the grey scale for a scan's patches: its own, or that of a scan which was learned from.

In CT a value means the same in every scan, so a scan without bone needs the training scan's scale.
In MR it does not, so a scan at another gain needs its own. Some patches are tried on each, and
the scale on which they lie nearest to the training patches is taken.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances

from gpuvoltex.engine.plan import Plan
from gpuvoltex.learn.features import Floats, scale_of, z_scores
from gpuvoltex.learn.patch_rows import on_scales, usable_rows
from gpuvoltex.regions.patches import Scales
from gpuvoltex.regions.scans import Region, ScanScale

PATCHES_TRIED = 48
_MOST_SCALES_TRIED, _MOST_ROWS_KEPT = 3, 600
_SAME_SHARE = 0.01
_CLEARLY_NEARER = np.log(1.05)
_NARROWEST_SHARE = 1 / 32
"""On a scale that much wider than the scan, all its patches are flat, whatever they show."""


def evenly(items: Any, most: int) -> Any:
    """Up to so many of the items, spread over them all."""
    return items[:: -(-len(items) // most) or 1]


def ranges_of(scales: Scales, plans: Sequence[Plan]) -> Floats:
    """(plans, 4): the ends of each one's grey scale, as a model keeps them."""
    return np.array([scales[plan.grey_scale][:4] for plan in plans])


def remembered(ranges: Sequence[Floats], rows: Floats) -> dict[str, Floats]:
    return {"ranges": np.unique(ranges, axis=0), "rows": evenly(rows, _MOST_ROWS_KEPT)}


def nearest_to_training(
    own: Scales,
    patches: Sequence[Region],
    plans: Sequence[Plan],
    training: dict[str, Floats],
) -> Scales:
    """`plans` are those that gave the training rows, and `training` is `remembered`."""
    others = _worth_trying(ranges_of(own, plans), training["ranges"]) if plans else []
    if not others or len(training["rows"]) < 2:
        return own
    scale = scale_of(training["rows"])
    known = z_scores(training["rows"], scale)
    # Nearer than the training patches are to each other is no better a fit.
    usual = np.median(np.sort(pairwise_distances(known), axis=1)[:, 1]) + 1e-9

    def remoteness(scales: Scales) -> float:
        tried = on_scales(evenly(patches, PATCHES_TRIED), scales)
        usable, tables, _ = usable_rows(tried, plans)
        if not len(usable):
            return np.inf
        # Too wide a scale makes patches flat and equal, and those count once.
        rows = np.unique(np.hstack(tables), axis=0)
        distances = pairwise_distances(z_scores(rows, scale), known).min(axis=1)
        return float(np.log(np.maximum(distances, usual)).mean())

    candidates = [own, *(_with_ranges(own, plans, ranges) for ranges in others)]
    handicaps = np.array([0, *[_CLEARLY_NEARER] * len(others)])
    return candidates[int(np.argmin(handicaps + list(map(remoteness, candidates))))]


def _worth_trying(own: Floats, known: Floats) -> list[Floats]:
    """The widest of the training scales, and those most like the scan's own."""
    widths, own_widths = known[..., 1] - known[..., 0], own[:, 1] - own[:, 0]
    overlaps = np.minimum(known[..., 1], own[:, 1]) - np.maximum(known[..., 0], own[:, 0])
    shifts = abs(known - own).max(axis=2)
    differs = (shifts > _SAME_SHARE * own_widths).any(axis=1)
    possible = known[differs & (overlaps > _NARROWEST_SHARE * widths).all(axis=1)]
    if len(possible) <= _MOST_SCALES_TRIED:
        return list(possible)
    widest = np.argmax(np.ptp(possible[:, 0], axis=1))
    likest = np.argsort(abs(possible - own).sum(axis=(1, 2)))
    return list(possible[list(dict.fromkeys([widest, *likest]))[:_MOST_SCALES_TRIED]])


def _with_ranges(own: Scales, plans: Sequence[Plan], ranges: Floats) -> Scales:
    changed = dict(own)
    for plan, ends in zip(plans, ranges.tolist(), strict=True):
        scale = own[plan.grey_scale]
        changed[plan.grey_scale] = ScanScale._make([*ends, *scale[4:]])
    return changed
