"""A descriptor's plan, and the way from scans to their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import layout_of
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.backends.selection import BackendChoice
from gpuvoltex.core.devices import wait_for
from gpuvoltex.core.slabs import axis_first
from gpuvoltex.engine.rows import OK, Row
from gpuvoltex.features import strays
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.grey_scale import GreyScale, on_scales_of_scans
from gpuvoltex.features.levels import ONE_BIN_DOMINATES, one_bin_dominates
from gpuvoltex.features.matrices import Floats
from gpuvoltex.features.segmented import is_segmented
from gpuvoltex.regions.cutting import Margin, cut, widest
from gpuvoltex.regions.preprocessing import Preprocessing
from gpuvoltex.regions.scans import Region, Scan, ScanScale
from gpuvoltex.regions.stack import Stack


def rows_of_batch(
    plans: Sequence["Plan"], regions: Sequence[Region], backend: Backend, centroids: bool
) -> list[list[Row]]:
    """Take regions from their scans to their rows, for each of some plans that preprocess alike."""
    scan = regions[0].scan
    stack = plans[0].preprocessing.applied(
        regions, widest([p.margin(scan) for p in plans]), backend
    )
    tables = []
    for plan in plans:
        batch = plan.checked(stack, scan)
        if scales := [r.grey_scales[plan.grey_scale] for r in regions if r.grey_scales]:
            batch = on_scales_of_scans(batch, scales)
        else:
            batch = plan.grey_scale.applied(batch)
        rows: list[Row] = []
        for numbers, part in plan.parts_of(batch):
            features = [family.compute(part) for family in plan.families]
            rows += plan.rows(regions[numbers], part, features, centroids)
        tables.append(rows)
    return tables


@dataclass(frozen=True, eq=False)
class Plan:
    """All that one descriptor does to a region, with its settings checked."""

    preprocessing: Preprocessing
    grey_scale: GreyScale
    families: Sequence[Family]
    backends: BackendChoice
    works_in_slices: bool = False
    """Whether the families are to take the scan's acquired slices for their xy planes."""

    @cached_property
    def margins(self) -> list[Margin]:
        """How far beyond a region's box the families read, by the axis across the slices."""
        own = widest([family.margin for family in self.families])
        turned = (np.argsort(axis_first(axis * self.works_in_slices)) for axis in range(3))
        return [(own[z], own[y], own[x]) for z, y, x in turned]

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords with which its files are read."""
        return {"max_memory": self.backends.max_memory, "convert": self.preprocessing.converts}

    def slice_axis(self, scan: Scan) -> int:
        return scan.slice_axis if self.works_in_slices else 0

    def margin(self, scan: Scan) -> Margin:
        return self.margins[self.slice_axis(scan)]

    def checked(self, stack: Stack, scan: Scan) -> Batch:
        """The regions with this plan's own margin, less any NaN. Refuses those that cannot be."""
        keeps_both_masks = any(family.reads_morphological_mask for family in self.families)
        stack = stack.narrowed(self.margin(scan), keeps_both_masks).turned(self.slice_axis(scan))
        value_stats = stack.value_stats()
        batch = Batch.checked(stack, value_stats)
        if not value_stats.nans.any():
            return batch
        return Batch.checked(
            stack.without_nan().narrowed(self.margins[0], keeps_both_masks), value_stats
        )

    def parts_of(self, batch: Batch) -> Iterator[tuple[slice, Batch]]:
        """The batch itself or, for families that take one shape at a time, each run of a shape."""
        if not batch.is_packed or all(family.any_shapes for family in self.families):
            return iter([(slice(None), batch)])
        return ((numbers, batch.only(numbers)) for numbers, *_ in layout_of(batch.values).runs)

    def rows(
        self, regions: Sequence[Region], batch: Batch, features: list[Floats], centroids: bool
    ) -> list[Row]:
        """Put each region's features, of all the families, beside what is known about it."""
        assert batch.spacings is not None
        cautions = [self.preprocessing.cautions(region.scan) for region in regions]
        if not batch.in_patches:
            for n, caution in self._cautions(batch):
                cautions[n] += (caution,)
        back = np.argsort(axis_first(self.slice_axis(regions[0].scan))) if centroids else None
        corners = (tuple(span.start for span in region.box or ()) for region in regions)
        columns = (
            [region.name for region in regions],
            np.concatenate(features, axis=1),
            [region.mask_label for region in regions],
            self._statuses(features),
            batch.voxels.astype(int).tolist(),
            batch.centroids()[:, back].tolist() if centroids else repeat(None),
            batch.spacings,
            zip(batch.low.tolist(), batch.high.tolist(), strict=True),
            layout_of(batch.values).shapes[:, 0].tolist(),
            cautions,
            corners if batch.in_patches else repeat(None),
            batch.strays.tolist(),
            [region.scan.header for region in regions],
            [region.mask_name for region in regions],
        )
        return list(map(Row._make, zip(*columns, strict=False)))

    def _statuses(self, features: list[Floats]) -> list[str]:
        reasons: dict[int, list[str]] = {}
        for family, undefined in zip(self.families, map(np.isnan, features), strict=True):
            for n in np.flatnonzero(undefined.any(axis=1)).tolist():
                reasons.setdefault(n, []).append(family.explain(undefined[n]))
        statuses = [OK] * len(features[0])
        for n, found in reasons.items():
            statuses[n] = "; ".join(dict.fromkeys(found))
        return statuses

    def _cautions(self, batch: Batch) -> Iterator[tuple[int, str]]:
        """The regions whose grey scale calls for a caution, with that caution."""
        for n in np.flatnonzero(batch.strays).tolist():
            yield n, strays.caution_about(batch.strays[n])
        if binning := next(
            (f.watched_binning for f in reversed(self.families) if f.watched_binning), None
        ):
            for n in np.flatnonzero(one_bin_dominates(batch, binning)).tolist():
                yield n, ONE_BIN_DOMINATES

    def preprocessed(self, scan: Scan) -> Scan:
        """The scan, ready to be cut into patches."""
        self.preprocessing.check(scan)
        wait_for(scan.device)
        whole = partial(self.preprocessing.applied_to_all_of, scan)
        return self.backends.run(whole, scan.device, scan.values.size)

    def scale_of(self, scan: Scan) -> tuple[ScanScale, list[str]]:
        """The grey scale for all the patches of a preprocessed scan, and any caution about it."""

        def find(backend: Backend) -> tuple[ScanScale, list[str]]:
            stack = cut([Region.whole(scan)], (0, 0, 0), backend)
            batch = self.grey_scale.applied(Batch.checked(stack, stack.value_stats()))
            ends = batch.low, batch.high, batch.bins_low, batch.bins_high
            facts = *ends, batch.strays, is_segmented(batch)
            cautions = [caution for _, caution in self._cautions(batch)]
            return ScanScale._make(fact.item() for fact in facts), cautions

        wait_for(scan.device)
        return self.backends.run(find, scan.device, scan.values.size)
