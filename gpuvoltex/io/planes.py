"""A picture of the three planes through a voxel, with the contours of regions on them."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

COLOURS = "#ff4040 #30d030 #40a0ff #ffd000 #ff60ff #00e0e0 #ff9020 #b090ff".split()
_GREYS, _SIDE, _GAP = 64, 256, 4
_PALETTE = [
    *np.linspace(0, 255, _GREYS).astype(int).repeat(3).tolist(),
    *(part for colour in COLOURS for part in ImageColor.getrgb(colour)),
]

Index = tuple[NDArray[np.intp], ...]
"""For z, y and x, arrays that together give the voxel of each pixel."""


def planes_through(
    voxel: Sequence[int], shape: Sequence[int], spacing: Sequence[float]
) -> list[Index]:
    """Axial, coronal and sagittal at one scale, with the head upwards. A slice has only one."""
    lengths = np.multiply(shape, spacing)
    counts = np.ceil(lengths / lengths.max() * _SIDE).astype(int)
    z, y, x = (
        ((np.arange(n) + 0.5) * side / n).astype(np.intp)
        for n, side in zip(counts, shape, strict=True)
    )
    at_z, at_y, at_x = (np.array([[place]]) for place in voxel)
    planes = [
        (at_z, y[:, None], x[None]),
        (z[::-1, None], at_y, x[None]),
        (z[::-1, None], y[None], at_x),
    ]
    return list(planes[: 3 if shape[0] > 1 else 1])


def as_png(
    values: Any,
    planes: Sequence[Index],
    window: Sequence[float],
    regions: Callable[[Index], Iterable[NDArray[Any]]],
) -> bytes:
    """`regions` gives layers of a plane, in which the nth region has the number n + 1."""
    picture, (low, high) = np.zeros((_SIDE, len(planes) * (_SIDE + _GAP) - _GAP), np.uint8), window
    for place, plane in enumerate(planes):
        shares = np.nan_to_num((values[plane].astype(float) - low) / (high - low or 1)).clip(0, 1)
        pixels = np.rint(shares * (_GREYS - 1)).astype(np.uint8)
        for layer in regions(plane):
            rim = _rim(layer)
            pixels[rim] = _GREYS + (layer[rim] - 1) % len(COLOURS)
        top, left = (_SIDE - np.array(pixels.shape)) // 2 + (0, place * (_SIDE + _GAP))
        picture[top:, left:][: len(pixels), : pixels.shape[1]] = pixels
    image, encoded = Image.fromarray(picture), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(encoded, "PNG")
    return encoded.getvalue()


def _rim(labels: NDArray[Any]) -> NDArray[np.bool_]:
    around = np.pad(labels, 1)
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return (labels != 0) & (np.array(neighbours) != labels).any(axis=0)
