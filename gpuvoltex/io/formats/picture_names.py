"""Telling from their names how the pictures of a folder make a stack."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.io.formats import PICTURES, TIFFS, files_in

_NUMBER = re.compile(r"\d+")
_WORD_BEFORE_A_NUMBER = re.compile(r"([a-z]*)[\W_]?\d+")
_AXES = {
    **dict.fromkeys(["z", "slice", "plane", "section", "zpos"], "z"),
    **dict.fromkeys(["c", "ch", "chan", "channel", "w", "wave"], "c"),
    **dict.fromkeys(["t", "tp", "time", "timepoint"], "t"),
}


def stack_in(folder: Path) -> tuple[list[Path], tuple[int, ...], str]:
    """The pictures in order, the shape that they fill, and a letter for each of its axes."""
    files = sorted(_numbered_alike(folder), key=_numbers)
    columns = list(zip(*map(_numbers, files), strict=True))
    words = _WORD_BEFORE_A_NUMBER.findall(files[0].stem.lower())
    varying = {n: sorted(set(column)) for n, column in enumerate(columns) if len(set(column)) > 1}
    axes = "".join(_AXES.get(words[n], "?") for n in varying)
    if any(len(values) == len(files) for values in varying.values()):
        # One number tells the pictures apart, and any others are such as a time stamp.
        counter = next(n for n, values in reversed(varying.items()) if len(values) == len(files))
        _warn_of_a_jump(folder, columns[counter])
        return files, (len(files),), axes if axes in ("c", "t") else "z"
    shape = tuple(map(len, varying.values()))
    axes = axes.replace("?", "z") if "z" not in axes and axes.count("?") == 1 else axes
    if not varying:
        return files, (len(files),), "z"
    if math.prod(shape) != len(files):
        counts = " x ".join(
            f"{len(values)} of {words[n] or 'a number'}" for n, values in varying.items()
        )
        raise ValueError(
            f"its {len(files)} pictures do not fill the grid that their names span, {counts}"
        )
    if "z" in axes:
        _warn_of_a_jump(folder, list(varying.values())[axes.index("z")])
    return files, shape, axes


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in _NUMBER.findall(file.stem)]


def _numbered_alike(folder: Path) -> list[Path]:
    """The pictures whose names differ only in their numbers. One with a name apart is a stray."""
    runs = defaultdict(list)
    for file in files_in(folder):
        if file.suffix.lower() in PICTURES + TIFFS:
            runs[_NUMBER.sub("#", file.name.lower())].append(file)
    stacks = {name: run for name, run in runs.items() if len(run) > 1} or runs
    if len(stacks) > 1:
        listing = ", ".join(f"{len(run)} named {name}" for name, run in list(stacks.items())[:8])
        raise ValueError(
            f"its pictures are not one numbered stack: there are {listing}; extract with"
            " stack=False (--no-stack) gives each its own row"
        )
    return next(iter(stacks.values()))


def _warn_of_a_jump(folder: Path, numbers: Sequence[int]) -> None:
    steps = np.diff(numbers)
    if steps.size and steps.min() < steps.max():
        after = numbers[int(steps.argmax())]
        message = f"{folder}: the slices' numbers jump after {after}; is one missing?"
        warnings.warn(message, TextureWarning, stacklevel=2)
