"""The training set of a segmenter: the patches around its painted voxels, with their features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.core.volume import Volume
from gpuvoltex.descriptors.inputs import named_volume
from gpuvoltex.engine.plan import Plan
from gpuvoltex.learn import painting, scan_scales
from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.grouping import Grouping
from gpuvoltex.learn.lookups import with_descriptors, with_rows
from gpuvoltex.learn.patch_rows import Scales, grey_scales, plans_of, usable_rows
from gpuvoltex.regions.patches import Patch, Patching, Scan
from gpuvoltex.regions.samples import Sample


@dataclass(frozen=True)
class TrainingSet:
    model: Any
    """The estimator, with what learns nothing already applied to the examples."""
    examples: Examples
    patch: tuple[int, ...]
    grey_scales: dict[str, Floats] | None
    """As `scan_scales` remembers them."""


def unmasked(volume: Volume, name: str, plan: Plan) -> Scan:
    return Scan.of(plan.cropper.preprocessing, replace(volume, mask=None, mask_label=None), name)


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
        with named_volume(number, item, plans[0].max_memory) as (name, volume):
            paint, own_class = painting.paint_of(volume, given[number])
            scan = unmasked(volume, name, plans[0])
            originals.append(first_listed.setdefault(painting.identity(scan.whole.values), number))
            drawn = []
            for label, box in painting.painted_boxes(scan, paint, patching, most, rng):
                if sample := scan.patch(box):
                    drawn.append((sample, label if own_class is None else own_class))
                scan.release()
            found.add(number, drawn, grey_scales(scan, plans))

    if lost := found.painted - set(found.labels):
        advice = '; for 2-D images, set planes="xy"' * (scan.shape[0] == 1)
        raise ValueError(
            f"every patch of the class {min(lost)!r} has NaN features: {found.reason}{advice}"
        )
    if not found.patches:
        raise ValueError("all the painted patches are NaN, or were resegmented away")
    samples, groups = [patch.unplaced for patch in found.patches], scans.grouping.groups
    corners = np.divide([sample.corner for sample in samples], patching.size)
    examples = Examples(
        found.patches,
        [sample.name for sample in samples],
        labels=found.labels,
        grouping=Grouping(None if groups is None else groups[found.scans], scans.grouping.by),
        places=np.column_stack([np.take(originals, found.scans), corners]),
    )
    tables = [np.concatenate(parts) for parts in zip(*found.tables, strict=True)]
    return TrainingSet(
        with_rows(estimator, found.patches, tables),
        examples,
        tuple(np.max([sample.values.shape for sample in samples], axis=0).tolist()),
        scan_scales.remembered(found.ranges, np.hstack(tables)) if tables else None,
    )


class _Gathered:
    """The usable patches of the scans so far, with the features that need no learning."""

    def __init__(self, plans: list[Plan]) -> None:
        self._plans, self.reason = plans, ""
        self.painted: set[Any] = set()
        self.patches: list[Patch] = []
        self.labels: list[Any] = []
        self.scans: list[int] = []
        self.tables: list[list[Floats]] = []
        self.ranges: list[Floats] = []

    def add(self, scan: int, drawn: list[tuple[Sample, Any]], own: Scales) -> None:
        scales = self._scales_for(drawn, own)
        patches = [Patch(sample, scales) for sample, _ in drawn]
        usable, tables, reason = usable_rows(patches, self._plans)
        self.painted |= {label for _, label in drawn}
        self.reason = self.reason or reason
        if len(usable):
            self.patches += [patches[n] for n in usable]
            self.labels += [drawn[n][1] for n in usable]
            self.scans += [scan] * len(usable)
            self.tables.append(tables)
            self.ranges.append(scan_scales.ranges_of(scales, self._plans))

    def _scales_for(self, drawn: list[tuple[Sample, Any]], own: Scales) -> Scales:
        """A class should look the same in each scan that has it."""
        shared = {label for _, label in drawn}.intersection(self.labels)
        if not (shared and self._plans):
            return own
        rows = np.concatenate([np.hstack(tables) for tables in self.tables])
        earlier = scan_scales.remembered(self.ranges, rows[[n in shared for n in self.labels]])
        samples = [sample for sample, label in drawn if label in shared]
        return scan_scales.nearest_to_training(own, samples, self._plans, earlier)
