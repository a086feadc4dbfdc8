"""A picture, or a folder of them that are the slices of one volume."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpuvoltex.io.formats import TIFFS
from gpuvoltex.io.formats.picture_names import stack_in
from gpuvoltex.io.stored import Frames, Request, Stored


@contextmanager
def open_stored(path: Path, request: Request) -> Iterator[Stored]:
    files, leading, axes = stack_in(path) if path.is_dir() else ([path], (1,), "z")
    first = _stored_values(files[0], request)
    if first.ndim != 2 and not (first.ndim == 3 and first.shape[2] <= 4):
        raise ValueError(f"{files[0].name} is not one slice: its shape is {first.shape}")

    def decode(number: int) -> NDArray[Any]:
        picture = _stored_values(files[number], request) if number else first
        if (picture.shape, picture.dtype) != (first.shape, first.dtype):
            raise ValueError(
                f"{files[number].name} is {picture.shape} {picture.dtype}, but"
                f" {files[0].name} is {first.shape} {first.dtype}"
            )
        return picture

    colour = ("?" if "c" in axes else "c") * (first.ndim - 2)
    yield Stored(Frames(leading, first.shape, first.dtype, decode, True), f"{axes}yx{colour}")


def _stored_values(file: Path, request: Request) -> NDArray[Any]:
    """Pillow would rescale a PGM, and cut a PNG's colours to 8 bits."""
    suffix = file.suffix.lower()
    if suffix in TIFFS:
        import tifffile

        return tifffile.imread(file)
    if suffix == ".pgm":
        import netpbmfile

        return netpbmfile.imread(file)
    with Image.open(file) as image:
        if image.mode == "P":
            is_labelled = request.is_mask and not _is_a_shuffled_grey(image)
            return np.asarray(image if is_labelled else image.convert("RGB"))
        if image.format == "PNG" and image.mode in ("LA", "RGB", "RGBA"):
            import imagecodecs

            values = imagecodecs.png_decode(file.read_bytes())
        else:
            values = np.asarray(image)
        if request.is_mask and image.format == "JPEG" and len(np.unique(values)) > 2:
            raise ValueError(
                "JPEG's compression has blurred the labels into many grey values; save the mask as"
                " PNG, or threshold it first"
            )
    has_alpha = values.ndim == 3 and values.shape[2] == 2
    return values[..., 0] if has_alpha and not request.channel else values


def _is_a_shuffled_grey(image: Any) -> bool:
    """An optimiser may store a grey mask with a palette in any order, where black is background."""
    colours = np.reshape(image.getpalette(), (-1, 3))
    return bool((colours == colours[:, :1]).all() and colours[0].any() and not colours.all())
