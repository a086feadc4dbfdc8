"""The training set of a segmenter: the patches around its painted voxels, with their features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.core.boxes import as_boxes, sides_of
from gpuvoltex.descriptors.inputs import named_volume
from gpuvoltex.engine.plan import Plan, patch_halo
from gpuvoltex.learn import painting, scan_scales
from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.grouping import Grouping
from gpuvoltex.learn.lookups import with_descriptors, with_rows
from gpuvoltex.learn.patch_rows import grey_scales, on_scales, plans_of, usable_rows
from gpuvoltex.regions.grids import Grid
from gpuvoltex.regions.patches import Patching, Scales, patch_at
from gpuvoltex.regions.scans import Region, Scan


@dataclass(frozen=True)
class TrainingSet:
    model: Any
    """The estimator, with what learns nothing already applied to the examples."""
    examples: Examples
    patch: tuple[int, ...]
    grey_scales: dict[str, Floats] | None
    """As `scan_scales` remembers them."""


def unmasked(scan: Scan, plan: Plan) -> tuple[Scan, Grid | None]:
    """All of the scan, preprocessed, and the grid that it was resampled onto."""
    return plan.preprocessed(
        replace(scan, labels=None, structures=None)
    ), plan.preprocessing.grid_for(scan)


def _settled(descriptor: Any, scans: list[Any]) -> Any:
    settled = descriptor.settled(scans)
    settled.masked_ = False  # Strokes only say where to learn.
    return settled


def training_set(
    estimator: Any,
    scans: Examples,
    given: list[Any],
    patching: Patching,
    most: int,
    rng: np.random.Generator,
) -> TrainingSet:
    """Up to `most` patches of each class from each scan, less any with NaN features."""
    estimator = with_descriptors(estimator, lambda descriptor: _settled(descriptor, scans.samples))
    plans = plans_of(estimator, fitted=False)
    found = _Gathered([plan for plan in plans if plan.families])
    first_listed: dict[bytes, int] = {}
    originals = []  # A scan that is listed twice goes by its first number.
    for number, item in enumerate(scans.samples):
        with named_volume(number, item, plans[0]) as (name, volume):
            original = Scan.checked(volume, name)
            paint, own_class = painting.paint_of(volume, original, given[number])
            scan, grid = unmasked(original, plans[0])
            originals.append(first_listed.setdefault(painting.identity(scan.values), number))
            drawn, scales, halo = [], grey_scales(scan, plans), patch_halo(plans, scan)
            for label, box in painting.painted_boxes(scan, grid, paint, patching, most, rng):
                if patch := patch_at(box, scan, scales, halo):
                    drawn.append((patch, label if own_class is None else own_class))
            found.add(number, drawn, scales)

    if lost := found.painted - set(found.labels):
        advice = '; for 2-D images, set planes="xy"' * (scan.shape[0] == 1)
        raise ValueError(
            f"every patch of the class {min(lost)!r} has NaN features: {found.reason}{advice}"
        )
    if not found.patches:
        raise ValueError("all the painted patches are NaN, or were resegmented away")
    boxes, groups = as_boxes([patch.box for patch in found.patches]), scans.grouping.groups
    corners = boxes[..., 0] / patching.size
    examples = Examples(
        found.patches,
        [patch.name for patch in found.patches],
        labels=found.labels,
        grouping=Grouping(None if groups is None else groups[found.scans], scans.grouping.by),
        places=np.column_stack([np.take(originals, found.scans), corners]),
    )
    tables = [np.concatenate(parts) for parts in zip(*found.tables, strict=True)]
    own = iter(tables)
    return TrainingSet(
        with_rows(estimator, found.patches, [next(own) if p.families else None for p in plans]),
        examples,
        tuple(sides_of(boxes).max(axis=0).tolist()),
        scan_scales.remembered(found.ranges, np.hstack(tables)) if tables else None,
    )


class _Gathered:
    """The usable patches of the scans so far, with the features that need no learning."""

    def __init__(self, plans: list[Plan]) -> None:
        self._plans, self.reason = plans, ""
        self.painted: set[Any] = set()
        self.patches: list[Region] = []
        self.labels: list[Any] = []
        self.scans: list[int] = []
        self.tables: list[list[Floats]] = []
        self.ranges: list[Floats] = []

    def add(self, scan: int, drawn: list[tuple[Region, Any]], own: Scales) -> None:
        scales = self._scales_for(drawn, own)
        patches = on_scales((patch for patch, _ in drawn), scales)
        usable, tables, reason = usable_rows(patches, self._plans)
        self.painted |= {label for _, label in drawn}
        self.reason = self.reason or reason
        if len(usable):
            self.patches += [patches[n] for n in usable]
            self.labels += [drawn[n][1] for n in usable]
            self.scans += [scan] * len(usable)
            self.tables.append(tables)
            self.ranges.append(scan_scales.ranges_of(scales, self._plans))

    def _scales_for(self, drawn: list[tuple[Region, Any]], own: Scales) -> Scales:
        """A class should look the same in each scan that has it."""
        shared = {label for _, label in drawn}.intersection(self.labels)
        if not (shared and self._plans):
            return own
        rows = np.concatenate([np.hstack(tables) for tables in self.tables])
        earlier = scan_scales.remembered(self.ranges, rows[[n in shared for n in self.labels]])
        patches = [patch for patch, label in drawn if label in shared]
        return scan_scales.nearest_to_training(own, patches, self._plans, earlier)
