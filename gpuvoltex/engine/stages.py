"""The features of each image of a batch: the original, and those that filters make of it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gpuvoltex.backends.packed import Layout, Volumes, flat, layout_of
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.slabs import batched
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.matrices import Floats
from gpuvoltex.filters.applying import images_of
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.source import Source
from gpuvoltex.regions.stack import Stack

Notes = list[tuple[int, str]]
"""Each is about the region of that number."""
OnGreyScale = Callable[[Batch, Sequence[str]], Batch]
"""Gives a batch of filtered images, which have these names, their grey scales."""


class Stage(NamedTuple):
    """Some families, on the original image or on each of a filter's."""

    families: Sequence[Family]
    filter: Filter | None = None
    names: Sequence[str] = ("",)
    """What each image's columns begin with."""

    def columns(self, depth: int) -> list[str]:
        own = [name for family in self.families for name in family.columns(depth)]
        return [f"{image}_{name}" if image else name for image in self.names for name in own]


class Outcome(NamedTuple):
    features: Floats
    reasons: Notes
    """Why some features are NaN."""


def described(batch: Batch, families: Sequence[Family]) -> Outcome:
    features, reasons = [family.compute(batch) for family in families], []
    for family, undefined in zip(families, map(np.isnan, features), strict=True):
        reasons += [
            (n, family.explain(undefined[n]))
            for n in np.flatnonzero(undefined.any(axis=1)).tolist()
        ]
    return Outcome(
        np.concatenate(features, axis=1) if features else np.empty((len(batch), 0)), reasons
    )


def filtered_outcomes(
    stages: Sequence[Stage], source: Source, original: Batch, on_grey_scale: OnGreyScale
) -> Iterator[Outcome]:
    """One for each image. As many as fit are described together, as more items of one batch."""
    backend, count = original.backend, len(original)
    together = max(
        min(backend.batch_voxels // original.values.size, backend.most_samples // count), 1
    )

    def groups() -> Iterator[tuple[Sequence[Family], Sequence[str], Sequence[Volumes]]]:
        images = (
            (stage.families, name, image)
            for stage in stages
            if stage.filter
            for name, image in zip(
                stage.names, images_of(stage.filter, source, original.names[0]), strict=True
            )
        )
        for (families, _), alike in groupby(images, lambda one: (one[0], one[2].dtype)):
            for some in batched(alike, together):
                yield families, [name for _, name, _ in some], [image for *_, image in some]

    def outcomes(group: tuple[Sequence[Family], Sequence[str], Sequence[Volumes]]) -> list[Outcome]:
        families, names, images = group
        features, reasons = _tolerantly(
            repeated(original, images), np.repeat(names, count).tolist(), families, on_grey_scale
        )
        return [
            Outcome(
                own,
                [
                    (n % count, f"in {name}, {reason}")
                    for n, reason in reasons
                    if n // count == number
                ],
            )
            for number, (name, own) in enumerate(
                zip(names, np.split(features, len(names)), strict=True)
            )
        ]

    # A large image keeps every thread busy by itself, and several may not fit.
    each = backend.map if original.values.size <= backend.slab_voxels else map
    return (outcome for some in each(outcomes, groups()) for outcome in some)


def repeated(original: Stack, images: Sequence[Volumes]) -> Stack:
    """The regions once for each of these images of theirs."""
    times, layout = len(images), Layout(np.tile(layout_of(images[0]).shapes, (len(images), 1)))

    def joined(parts: Sequence[Volumes | None]) -> Volumes | None:
        if parts[0] is None or times == 1:
            return parts[0]
        return layout.holding(original.backend.xp.concatenate(list(map(flat, parts))))

    assert original.corners is not None and original.roi_boxes is not None
    return Stack(
        original.backend,
        [*original.names] * times,
        joined(images),
        joined([original.mask] * times),
        morphological_mask=joined([original.morphological_mask] * times),
        spacings=[*(original.spacings or ())] * times,
        corners=np.tile(original.corners, (times, 1)),
        roi_boxes=np.tile(original.roi_boxes, (times, 1, 1)),
        of_masks=original.of_masks if times == 1 else {},
    )


def _tolerantly(
    stack: Stack, images: Sequence[str], families: Sequence[Family], on_grey_scale: OnGreyScale
) -> Outcome:
    """An image that cannot be described, as for too many levels, costs only its own columns."""
    try:
        return described(on_grey_scale(Batch.checked(stack, stack.value_stats()), images), families)
    except SampleError as error:
        cause = error.cause.replace("; ", ": ")  # A semicolon parts a row's reasons.
    if len(stack) == 1:
        return Outcome(
            np.full((1, len(Stage(families).columns(stack.shape[0]))), np.nan), [(0, cause)]
        )
    middle = len(stack) // 2
    first, second = (
        _tolerantly(stack.only(half), images[half], families, on_grey_scale)
        for half in (slice(0, middle), slice(middle, len(stack)))
    )
    reasons = first.reasons + [(middle + n, reason) for n, reason in second.reasons]
    return Outcome(np.concatenate([first.features, second.features]), reasons)
