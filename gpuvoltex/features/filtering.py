"""`apply_filter`."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import layout_of
from gpuvoltex.core.arrays import Array, namespace, to_device_of
from gpuvoltex.core.boxes import whole_boxes
from gpuvoltex.core.checks import per_axis, real_number
from gpuvoltex.core.docstrings import shared_parameters
from gpuvoltex.core.paging import voxelwise
from gpuvoltex.core.volume import Volume
from gpuvoltex.features.operands import Operands
from gpuvoltex.filters.applying import images_of, source_of
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.source import Frame
from gpuvoltex.filters.spelling import filters_in, names_of
from gpuvoltex.regions.spacing import Spacing, slice_axis, voxel_size


@shared_parameters
def apply_filter(
    volume: Array | Volume,
    filter: Any,
    *,
    spacing: Any = None,
    backend: str = "auto",
    max_memory: int | str | None = None,
) -> dict[str, Array]:
    """Filter a volume, as a descriptor's `filters` do.

    Parameters
    ----------
    volume : array of shape (..., z, y, x) or (y, x), or Volume
        Leading axes are a batch. NaN is read as the nearest known value, and stays NaN.
    filter : one of `gpuvoltex.filters`, its text such as "log:2", or a list of these
        A 2-D image is filtered in two dimensions.
    spacing : float or (z, y, x), optional
        The voxel size in millimetres. The default is a `Volume`'s own, or else 1.
    {backend max_memory}

    Returns
    -------
    dict
        float32 images of the volume's shape, by name, which lie where the volume does.

    Examples
    --------
    >>> parabola = np.indices((9, 9, 21))[2] ** 2
    >>> images = apply_filter(parabola, "log:1", spacing=1)
    >>> {name: round(float(image[4, 4, 10]), 2) for name, image in images.items()}
    {'log_1mm': 2.0}
    """
    if isinstance(volume, Volume):
        volume, spacing = volume.array, voxel_size(volume) if spacing is None else spacing
    operands = Operands(volume, None, backend, "volume", max_memory=max_memory)
    chosen = filters_for(operands.shape, filter)
    names, images = chain(*names_of(chosen)), filtered_images(operands, chosen, spacing)
    return {name: image.reshape(operands.shape) for name, image in zip(names, images, strict=True)}


def filters_for(shape: Sequence[int], given: Any) -> list[Filter]:
    """A 2-D image is filtered in two dimensions."""
    return [own._in_slices() if len(shape) == 2 else own for own in filters_in(given)]


def sizes_for(shape: Sequence[int], spacing: Any) -> Spacing:
    """Along z, y and x, from one voxel size or from one for each of an array's last axes."""
    spacing = (spacing[0], *spacing) if len(shape) == 2 and np.shape(spacing) == (2,) else spacing
    z, y, x = (real_number("spacing", size) for size in per_axis("spacing", spacing, "voxel size"))
    return z, y, x


def filtered_images(operands: Operands, chosen: Sequence[Filter], spacing: Any) -> list[Array]:
    """In the order of their names, and each in the shape of the operands' values."""
    sizes = sizes_for(operands.shape, 1 if spacing is None else spacing)
    frame = Frame(sizes, slice_axis(operands.values.shape[1:], sizes))

    def run() -> list[Array]:
        count, backend = len(operands.values), operands.backend
        step = max(backend.batch_voxels // operands.values[0].size, 1)
        parts = [images(slice(first, min(first + step, count))) for first in range(0, count, step)]
        return [
            own[0] if len(own) == 1 else namespace(own[0]).concatenate(own)
            for own in zip(*parts, strict=True)
        ]

    def images(items: slice) -> list[Array]:
        stack = operands.stack(items)
        source = source_of(stack, whole_boxes(layout_of(stack.values).shapes), frame)
        found = [
            to_device_of(operands.values, image)
            for own in chosen
            for image in images_of(own, source, stack.names[0])
        ]
        found = [
            image.copy() if np.may_share_memory(image, operands.values) else image
            for image in found
        ]
        return (
            [_with_holes(image, operands.values[items]) for image in found]
            if source.has_nan
            else found
        )

    return operands.run(run)


def _with_holes(images: Array, values: Array) -> Array:
    def holed(image: Array, own: Array) -> Array:
        return namespace(image).where(own == own, image, np.float32(np.nan))

    return (
        voxelwise(holed, images[0], values[0])[None] if len(images) == 1 else holed(images, values)
    )
