"""A picture, or a folder of them that are the slices of one volume."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.io.formats import PICTURES, TIFFS, files_in
from gpuvoltex.io.stored import Frames, Stored

_NUMBER = re.compile(r"\d+")


@contextmanager
def open_stored(path: Path, _dataset: None) -> Iterator[Stored]:
    files = _slices_in(path) if path.is_dir() else [path]
    first = imageio.imread(files[0])
    if first.ndim != 2 and not (first.ndim == 3 and first.shape[2] <= 4):
        raise ValueError(f"{files[0].name} is not one slice: its shape is {first.shape}")

    def decode(number: int) -> NDArray[Any]:
        picture = imageio.imread(files[number])
        if (picture.shape, picture.dtype) != (first.shape, first.dtype):
            raise ValueError(
                f"{files[number].name} is {picture.shape} {picture.dtype}, but"
                f" {files[0].name} is {first.shape} {first.dtype}"
            )
        return picture

    yield Stored(Frames((len(files),), first.shape, first.dtype, decode), "zyxc"[: first.ndim + 1])


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in _NUMBER.findall(file.stem)]


def _slices_in(folder: Path) -> list[Path]:
    """The pictures whose names differ only in their numbers. One with a name apart is a stray."""
    runs = defaultdict(list)
    for file in files_in(folder):
        if file.suffix.lower() in PICTURES + TIFFS:
            runs[_NUMBER.sub("#", file.name.lower())].append(file)
    stacks = {name: run for name, run in runs.items() if len(run) > 1} or runs
    if len(stacks) > 1:
        listing = ", ".join(f"{len(run)} named {name}" for name, run in list(stacks.items())[:8])
        raise ValueError(f"its pictures are not one numbered stack: there are {listing}")
    files = sorted(*stacks.values(), key=_numbers)
    steps = np.diff([_numbers(file)[-1:] or [0] for file in files], axis=0).ravel()
    if steps.size and steps.min() < steps.max():
        after = files[int(steps.argmax())].name
        message = f"{folder}: the slices' numbers jump after {after}; is one missing?"
        warnings.warn(message, TextureWarning, stacklevel=2)
    return files
