"""Describing a stream of samples: running each batch, and keeping their order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, starmap

import numpy as np
from numpy.typing import NDArray

from gpuvoltex import backends
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.devices import using_device, wait_for
from gpuvoltex.core.errors import BackendError, SampleError
from gpuvoltex.engine.batches import Numbered, batches_of, compatible, stacked
from gpuvoltex.features import strays
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.grey_scale import GreyScale, on_scales_of_scans
from gpuvoltex.features.levels import ONE_BIN_DOMINATES, one_bin_dominates
from gpuvoltex.features.matrices import Floats
from gpuvoltex.features.segmented import is_segmented
from gpuvoltex.regions.cutting import Preprocessing, RegionCropper
from gpuvoltex.regions.patches import Scan
from gpuvoltex.regions.samples import Sample, ScanScale


@dataclass(frozen=True)
class Description:
    sample: Sample
    """What was described: the one given, less any NaN voxels."""
    features: NDArray[np.float64]
    voxels: int
    low: float
    high: float
    strays: int
    reasons: list[str] = field(default_factory=list)
    """Why some features are NaN."""
    cautions: list[str] = field(default_factory=list)
    """Why defined features may not be what was meant."""


Outcome = Description | SampleError


class Plan:
    """All that is done to a region, with its settings checked and its backend chosen."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        grey_scale: GreyScale,
        families: Sequence[Family],
        backend: str,
        max_memory: int | str | None,
    ) -> None:
        self.families, self.grey_scale = families, grey_scale
        self.backend = backends.select(backend, max_memory)
        self.max_memory, self._requested = max_memory, backend
        self._backends: dict[int | None, Backend] = {None: self.backend}
        z, y, x = np.max([(0, 0, 0), *(family.margin for family in families)], axis=0).tolist()
        self.cropper = RegionCropper((z, y, x), all(f.local for f in families), preprocessing)
        self._any_shapes = all(family.any_shapes for family in families)
        self._binning = next((f.binning for f in reversed(self.families) if f.binning), None)

    def _backend_on(self, device: int | None) -> Backend:
        """The backend for data on this GPU, or on the host."""
        if device not in self._backends:
            with using_device(device):
                self._backends[device] = backends.select(self._requested, self.max_memory)
        return self._backends[device]

    def _fall_back(self, failure: BackendError, device: int | None) -> Backend:
        self._backends[device] = backends.fallback(failure, self._requested, self.max_memory)
        return self._backends[device]

    def scale_of(self, scan: Scan) -> tuple[ScanScale, list[str]]:
        """The grey scale for all of a scan's patches, and any caution about it."""
        device = scan.whole.device
        wait_for(device)
        try:
            with using_device(device):
                stack = stacked([scan.whole], self._backend_on(device))
                batch = self.grey_scale.applied(Batch.checked(stack, stack.value_stats()))
                (cautions,), segmented = self._cautions(batch), bool(is_segmented(batch)[0])
        except BackendError as failure:
            self._fall_back(failure, device)
            return self.scale_of(scan)
        ends = (float(end[0]) for end in (batch.low, batch.high, batch.bins_low, batch.bins_high))
        scale = ScanScale._make([*ends, int(batch.strays[0]), segmented])
        return scale, [*scan.whole.cautions, *cautions]

    def _cautions(self, batch: Batch) -> list[list[str]]:
        """Each region's, about its grey scale."""
        found = [[strays.caution_about(n)] if n else [] for n in batch.strays.tolist()]
        for n in np.flatnonzero(one_bin_dominates(batch, self._binning)) if self._binning else ():
            found[n].append(ONE_BIN_DOMINATES)
        return found

    def describe(self, samples: Iterable[Sample | SampleError]) -> Iterator[Outcome]:
        """One outcome for each sample, in order; an error passes through."""
        waiting: dict[int, Outcome] = {}
        due = 0
        gathered = batches_of(samples, self.backend, self._any_shapes)
        for (backend, large), batches in groupby(gathered, self._placement):
            # A large volume keeps every thread busy with its own slabs, and two may not fit.
            for outcomes in (map if large else backend.overlap)(self._run_numbered, batches):
                waiting.update(outcomes)
                while due in waiting:
                    yield waiting.pop(due)
                    due += 1

    def _placement(self, batch: Numbered) -> tuple[Backend, bool]:
        """The batch's backend, and whether it is too large to share it with another."""
        if not isinstance(first := batch[0][1], Sample):
            return self._backend_on(None), False
        wait_for(first.device)  # The caller's stream may still be writing the batch's inputs.
        backend = self._backend_on(first.device)
        return backend, first.values.size > backend.slab_voxels

    def _run_numbered(
        self, batch: Numbered, backend: Backend | None = None
    ) -> list[tuple[int, Outcome]]:
        samples = [sample for _, sample in batch if isinstance(sample, Sample)]
        device = samples[0].device if samples else None
        with using_device(device):
            outcomes = iter(
                self._run(samples, backend or self._backend_on(device)) if samples else ()
            )
        return [(n, next(outcomes) if isinstance(item, Sample) else item) for n, item in batch]

    def _run(self, samples: Sequence[Sample], backend: Backend) -> list[Outcome]:
        """Halving a batch that fails finds the bad sample, or a size that the memory holds."""
        try:
            return self._describe(samples, backend)
        except SampleError as error:
            if len(samples) == 1:
                return [SampleError(error.sample, error.cause)]  # With no hold on the arrays.
        except BackendError as failure:
            return self._run(samples, self._fall_back(failure, samples[0].device))
        except MemoryError:
            pass  # Leaving this block lets go of the arrays.
        if len(samples) == 1:
            if smaller := backends.smaller(backend, samples[0].values.size):
                return self._run(samples, smaller)
            return [SampleError(samples[0].name, "there is not enough memory to describe it")]
        half = len(samples) // 2
        return self._run(samples[:half], backend) + self._run(samples[half:], backend)

    def _describe(self, samples: Sequence[Sample], backend: Backend) -> list[Outcome]:
        """Compute the rows of a batch of regions, which `cropper` has preprocessed and cut."""
        stack = stacked(samples, backend)
        value_stats = stack.value_stats()
        if value_stats.nans.any() and value_stats.voxels.all() and not value_stats.infinities.any():
            del stack
            return self._without_nan(samples, value_stats.nans, backend)
        batch = Batch.checked(stack, value_stats)
        if of_scans := [sample.patch.grey_scale for sample in samples if sample.patch]:
            batch = on_scales_of_scans(batch, of_scans)
        else:
            batch = self.grey_scale.applied(batch)
        return self._rows(samples, batch, [family.compute(batch) for family in self.families])

    def _without_nan(
        self, samples: Sequence[Sample], nans: NDArray[np.float64], backend: Backend
    ) -> list[Outcome]:
        """Take the NaN voxels out of the regions, which may change their boxes, and start again."""
        known: Numbered = [
            (number, self.cropper.without_nan(sample) if nans[number] else sample)
            for number, sample in enumerate(samples)
        ]
        wait_for(samples[0].device)  # The caller's thread reads their masks too.
        outcomes: dict[int, Outcome] = {}
        for batch in compatible(known, self._any_shapes):
            outcomes.update(self._run_numbered(batch, backend))
        return [outcomes[number] for number in range(len(samples))]

    def _rows(self, samples: Sequence[Sample], batch: Batch, parts: list[Floats]) -> list[Outcome]:
        """Each sample's columns of all the families, with the reasons for NaN and any cautions."""
        facts = batch.voxels.astype(int), batch.low, batch.high, batch.strays
        columns = samples, np.concatenate(parts, axis=1), *(fact.tolist() for fact in facts)
        described = list(starmap(Description, zip(*columns, strict=True)))
        for family, undefined in zip(self.families, map(np.isnan, parts), strict=True):
            for n in np.flatnonzero(undefined.any(axis=1)):
                if (reason := family.explain(undefined[n])) not in described[n].reasons:
                    described[n].reasons.append(reason)
        if not batch.in_patches:
            for one, cautions in zip(described, self._cautions(batch), strict=True):
                one.cautions.extend([*one.sample.cautions, *cautions])
        return list(described)
