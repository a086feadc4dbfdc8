"""Gathering a stream of samples into batches, and bringing a batch to its backend."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, working_dtype
from gpuvoltex.core.errors import SampleError
from gpuvoltex.features.stack import Stack, box_around
from gpuvoltex.regions.samples import Sample

Numbered = list[tuple[int, Sample | SampleError]]
"""Samples with their places in the stream."""


def batches_of(
    samples: Iterable[Sample | SampleError], backend: Backend, any_shapes: bool
) -> Iterator[Numbered]:
    """Packed volumes are one slab, so the first and last batches are dealt among the threads."""
    workers, made = backend.n_workers(), 0
    for waiting, is_last in _fillings(samples, backend):
        for batch in compatible(waiting, any_shapes):
            is_packed = _shape(batch[0]) != _shape(batch[-1])
            parts = min(workers, len(batch)) if is_packed and (is_last or made < workers) else 1
            made += parts
            yield from (batch[first::parts] for first in range(parts))


def _fillings(
    samples: Iterable[Sample | SampleError], backend: Backend
) -> Iterator[tuple[Numbered, bool]]:
    """As many samples at a time as fill a batch, and whether they are the last."""
    waiting: Numbered = []
    latest, voxels = None, 0
    for number, sample in enumerate(samples):
        size = sample.values.size if isinstance(sample, Sample) else 0
        source = sample.source if isinstance(sample, Sample) else None
        if source and source is not latest:
            size += source.values.size  # Its samples keep it in memory while they wait.
        latest = source or latest
        if waiting and (
            voxels + size > backend.batch_voxels or len(waiting) == backend.most_samples
        ):
            yield waiting, False
            waiting, voxels = [], 0
        waiting.append((number, sample))
        voxels += size
    yield waiting, True


def compatible(samples: Numbered, any_shapes: bool) -> list[Numbered]:
    """Groups that can each be a batch. They are sorted, as the CPU takes equal shapes together."""
    groups: dict[Hashable, Numbered] = {}
    for number, sample in samples:
        kind = isinstance(sample, Sample) and (
            any_shapes or sample.values.shape,
            sample.values.dtype,
            sample.mask is None,
            sample.morphological_mask is None,
            sample.patch is None,
            sample.source,
            sample.device,
        )
        groups.setdefault(kind, []).append((number, sample))
    return [sorted(group, key=_shape) for group in groups.values()]


def _shape(numbered: tuple[int, Sample | SampleError]) -> tuple[int, ...]:
    return numbered[1].values.shape if isinstance(numbered[1], Sample) else ()


def stacked(samples: Sequence[Sample], backend: Backend) -> Stack:
    """Bring samples that can share a batch to the backend."""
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
