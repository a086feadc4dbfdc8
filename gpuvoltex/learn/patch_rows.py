"""The features of patches, by each of a model's descriptors."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.errors import SampleError, TextureWarning
from gpuvoltex.descriptors.inputs import samples_of
from gpuvoltex.engine.plan import Plan
from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.lookups import descriptors_in
from gpuvoltex.regions.patches import Patch, Scan
from gpuvoltex.regions.samples import ScanScale

Scales = dict[Hashable, ScanScale]
"""A scan's, by each plan's `grey_scale`."""


def plans_of(model: Any, fitted: bool) -> list[Plan]:
    """That of a descriptor which has yet to learn has no families."""
    descriptors = descriptors_in(model)
    if not descriptors:
        raise ValueError("patches need a model that starts with a descriptor")
    plans = [d.plan([] if d.learns and not fitted else None) for d in descriptors]
    if len({plan.cropper.preprocessing for plan in plans}) > 1:
        raise ValueError(
            "a scan is preprocessed once, so the model's descriptors must agree on how"
        )
    return plans


def grey_scales(scan: Scan, plans: Sequence[Plan]) -> Scales:
    scales: Scales = {}
    for plan in plans:
        scales[plan.grey_scale], cautions = plan.scale_of(scan)
        for caution in cautions:
            warnings.warn(f"{scan.whole.name}: {caution}", TextureWarning, stacklevel=4)
    return scales


def usable_rows(
    patches: list[Patch], plans: Sequence[Plan]
) -> tuple[NDArray[np.intp], list[Floats], str]:
    """Which patches have no NaN feature, each plan's rows of those, and why one has some."""
    tables, usable, reason = [], np.ones(len(patches), bool), ""
    for plan in plans if patches else ():
        rows = []
        for outcome in plan.describe(samples_of(patches, plan)):
            if isinstance(outcome, SampleError):
                raise outcome
            rows.append(outcome.features)
            reason = reason or "; ".join(outcome.reasons)
        tables.append(np.array(rows))
        usable &= np.isfinite(tables[-1]).all(axis=1)
    return np.flatnonzero(usable), [table[usable] for table in tables], reason
