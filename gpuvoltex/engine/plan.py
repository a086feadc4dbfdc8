"""Describing a stream of samples: gather them into batches, run each, and keep their order."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from gpuvoltex import backends
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, working_dtype
from gpuvoltex.core.devices import using_device, wait_for
from gpuvoltex.core.errors import BackendError, SampleError
from gpuvoltex.features import strays
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.grey_scale import GreyScale, on_scales_of_scans
from gpuvoltex.features.levels import ONE_BIN_DOMINATES, one_bin_dominates
from gpuvoltex.features.segmented import is_segmented
from gpuvoltex.features.stack import Stack, box_around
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
Numbered = list[tuple[int, Sample | SampleError]]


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
                stack = _stack([scan.whole], self._backend_on(device))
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
        for (backend, large), batches in groupby(self._batches(samples), self._placement):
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

    def _batches(self, samples: Iterable[Sample | SampleError]) -> Iterator[Numbered]:
        """Take samples until they would fill a batch, then hand on those that can share one."""
        groups: dict[Hashable, Numbered] = {}
        latest = None
        voxels, count, most = 0, 0, self.backend.most_samples
        for number, sample in enumerate(samples):
            size = sample.values.size if isinstance(sample, Sample) else 0
            source = sample.source if isinstance(sample, Sample) else None
            if source and source is not latest:
                size += source.values.size  # Its samples keep it in memory while they wait.
            latest = source or latest
            if groups and (voxels + size > self.backend.batch_voxels or count == most):
                yield from map(_by_shape, groups.values())
                groups, voxels, count = {}, 0, 0
            kind = isinstance(sample, Sample) and (
                self._any_shapes or sample.values.shape,
                sample.values.dtype,
                sample.mask is None,
                sample.morphological_mask is None,
                sample.patch is None,
                sample.source,
                sample.device,
            )
            groups.setdefault(kind, []).append((number, sample))
            voxels, count = voxels + size, count + 1
        for group in groups.values():
            yield from self._for_each_worker(_by_shape(group))

    def _for_each_worker(self, batch: Numbered) -> list[Numbered]:
        """Packed volumes are one slab, so the last batch is dealt out lest threads stand idle."""
        shapes = [sample.values.shape for _, sample in batch if isinstance(sample, Sample)]
        if len(set(shapes)) < 2:
            return [batch]
        count = min(self.backend.n_workers(), len(batch))
        return [batch[first::count] for first in range(count)]

    def _run_numbered(self, batch: Numbered) -> list[tuple[int, Outcome]]:
        samples = [sample for _, sample in batch if isinstance(sample, Sample)]
        device = samples[0].device if samples else None
        with using_device(device):
            outcomes = iter(self._run(samples, self._backend_on(device)) if samples else ())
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
        stack = _stack(samples, backend)
        value_stats = stack.value_stats()
        if value_stats.nans.any() and value_stats.voxels.all() and not value_stats.infinities.any():
            del stack
            known = [
                self.cropper.without_nan(sample) if nans else sample
                for sample, nans in zip(samples, value_stats.nans, strict=True)
            ]
            wait_for(samples[0].device)  # The caller's thread reads their masks too.
            return [self._run([sample], backend)[0] for sample in known]
        of_scans = [sample.patch.grey_scale for sample in samples if sample.patch]
        batch = Batch.checked(stack, value_stats)
        batch = on_scales_of_scans(batch, of_scans) if of_scans else self.grey_scale.applied(batch)
        parts = [family.compute(batch) for family in self.families]
        features = np.concatenate(parts, axis=1)
        described = [
            Description(sample, row, int(voxels), low, high, clipped)
            for sample, row, voxels, low, high, clipped in zip(
                samples,
                features,
                batch.voxels,
                batch.low.tolist(),
                batch.high.tolist(),
                batch.strays.tolist(),
                strict=True,
            )
        ]
        for family, undefined in zip(self.families, map(np.isnan, parts), strict=True):
            for n in np.flatnonzero(undefined.any(axis=1)):
                if (reason := family.explain(undefined[n])) not in described[n].reasons:
                    described[n].reasons.append(reason)
        if not of_scans:
            for one, cautions in zip(described, self._cautions(batch), strict=True):
                one.cautions.extend([*one.sample.cautions, *cautions])
        return list(described)


def _by_shape(batch: Numbered) -> Numbered:
    """The CPU's loops take a run of equal shapes in one call."""
    return sorted(batch, key=lambda n: n[1].values.shape if isinstance(n[1], Sample) else ())


def _stack(samples: Sequence[Sample], backend: Backend) -> Stack:
    first = samples[0]
    if first.source and first.source.values.size <= backend.resident_voxels:
        values, mask = first.source.cut(backend, samples)
    else:
        values = _gather(backend, [s.values for s in samples], working_dtype(first.values.dtype))
        mask = _gather(backend, [s.mask for s in samples], bool)
    morphological_mask = _gather(backend, [s.morphological_mask for s in samples], bool)
    roi_boxes = np.array([[(span.start, span.stop) for span in s.roi_box] for s in samples])
    return Stack(
        backend,
        [sample.name for sample in samples],
        values,
        mask,
        box_around(values, roi_boxes),
        roi_boxes=roi_boxes,
        morphological_mask=morphological_mask,
        spacings=[sample.spacing for sample in samples],
    )


def _gather(backend: Backend, volumes: Sequence[Array], dtype: object) -> Array:
    if volumes[0] is None:
        return None
    if len(volumes) > 1:
        return backend.stack(volumes, dtype)
    alone = volumes[0][None]
    return backend.asarray(alone, dtype) if alone.size <= backend.resident_voxels else alone
