"""The features of patches, by each of a model's descriptors."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.engine.plan import Plan
from gpuvoltex.engine.rows import OK
from gpuvoltex.engine.run import describe
from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.lookups import descriptors_in
from gpuvoltex.regions.patches import Scales
from gpuvoltex.regions.scans import Region, Scan, ScanScale


def plans_of(model: Any, fitted: bool) -> list[Plan]:
    """That of a descriptor which has yet to learn has no families."""
    descriptors = descriptors_in(model)
    if not descriptors:
        raise ValueError("patches need a model that starts with a descriptor")
    for descriptor in descriptors:
        descriptor.check_for_patches()
    plans = [d.plan([] if d.learns and not fitted else None) for d in descriptors]
    if len({plan.preprocessing for plan in plans}) > 1:
        raise ValueError(
            "a scan is preprocessed once, so the model's descriptors must agree on how"
        )
    return plans


def grey_scales(scan: Scan, plans: Sequence[Plan]) -> Scales:
    scales: dict[Any, ScanScale] = {}
    for plan in plans:
        own, cautions = plan.scales_of(scan)
        scales |= own
        for caution in (*scan.cautions, *cautions):
            warnings.warn(f"{scan.name}: {caution}", TextureWarning, stacklevel=4)
    return scales


def on_scales(patches: Iterable[Region], scales: Scales) -> list[Region]:
    return [replace(patch, grey_scales=scales) for patch in patches]


def usable_rows(
    patches: list[Region], plans: Sequence[Plan]
) -> tuple[NDArray[np.intp], list[Floats], str]:
    """Which patches have no NaN feature, each plan's rows of those, and why one has some."""
    tables, usable, reason = [], np.ones(len(patches), bool), ""
    for rows in zip(*describe(plans, patches), strict=True) if plans else ():
        for row in rows:
            row.raise_if_failed()
            reason = reason or ("" if row.status == OK else row.status)
        tables.append(np.array([row.features for row in rows]))
        usable &= np.isfinite(tables[-1]).all(axis=1)
    return np.flatnonzero(usable), [table[usable] for table in tables], reason
