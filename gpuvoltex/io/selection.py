"""Picking one grey (z, y, x) volume out of a file's axes."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.checks import whole_number
from gpuvoltex.core.paging import PIECE_VOXELS, Tile
from gpuvoltex.io.stored import Stored

_NAMES = {"z": "z", "y": "y", "x": "x", "c": "channel", "t": "time", "?": "unnamed"}
_MOST_COLOURS = 4


class Selection:
    """The chosen volume, read whole or in tiles."""

    def __init__(
        self, stored: Stored, axes: str | None, channel: int | None, time: int | None
    ) -> None:
        self._data = stored.data
        sizes = tuple(int(size) for size in stored.data.shape)
        if len(sizes) < 2 or 0 in sizes:
            raise ValueError(f"it is not an image or a volume: its shape is {sizes}")
        if axes is not None and (
            len(axes) != len(sizes)
            or not {*"yx"} <= {*axes} <= {*"zyxct"}
            or len({*axes}) < len(axes)
        ):
            raise ValueError(
                f"axes must have one of z, y, x, c, t for each of {sizes}, not {axes!r}"
            )
        self._axes = axes or stored.axes or _usual_axes(sizes)
        self._sizes = sizes
        self._picks = self._pick({"c": channel, "t": time})
        self.shape = tuple(sizes[self._axes.index(a)] if a in self._axes else 1 for a in "zyx")

    def _pick(self, wanted: dict[str, int | None]) -> list[int | slice]:
        picks: list[int | slice] = []
        wanted = {letter: index for letter, index in wanted.items() if index is not None}
        for letter, size in zip(self._axes, self._sizes, strict=True):
            # An axis of no stated meaning takes whichever of channel and time has no other.
            spare = [key for key in wanted if key not in self._axes] if letter == "?" else []
            key = spare[-1] if spare else letter
            if letter in "zyx":
                picks.append(slice(None))
            elif size == 1:
                picks.append(0)
            elif key in wanted:
                picks.append(whole_number(_NAMES[key], wanted.pop(key), 0, size - 1))
            elif letter != "t" and size in (3, 4):
                picks.append(slice(None))  # Perhaps grey, stored as colour.
            else:
                raise self._several()
        for key, index in wanted.items():
            if whole_number(_NAMES[key], index, 0):
                raise ValueError(f"{_NAMES[key]}={index} is asked for, but it has only one")
        if picks.count(slice(None)) > len({*self._axes} & {*"zyx"}) + 1:
            raise self._several()
        return picks

    def _several(self) -> ValueError:
        listing = ", ".join(
            f"{_NAMES[a]} {n}" for a, n in zip(self._axes, self._sizes, strict=True)
        )
        return ValueError(
            f"it is not one grey volume: its axes are {listing}; pick one with channel or time,"
            " or rename them with axes"
        )

    def tiles(self) -> Iterator[Tile]:
        """The volume in pieces that follow the file's chunks, so that each is decoded once."""
        depth, height, width = self.shape
        chunks = dict(zip(self._axes, getattr(self._data, "chunks", None) or (), strict=False))
        deep, high = chunks.get("z", 1), chunks.get("y", height)
        rows = min(max(PIECE_VOXELS // (deep * high * width), 1) * high, height)
        planes = max(PIECE_VOXELS // (deep * rows * width), 1) * deep
        for z, y in product(range(0, depth, planes), range(0, height, rows)):
            block = self.read(slice(z, min(z + planes, depth)), slice(y, min(y + rows, height)))
            yield z, y, block

    def read(self, planes: slice = slice(None), rows: slice = slice(None)) -> NDArray[Any]:
        spans = {"z": planes, "y": rows}
        index = [spans.get(a, pick) for a, pick in zip(self._axes, self._picks, strict=True)]
        block = np.asarray(self._data[tuple(index)])
        kept = [a for a, pick in zip(self._axes, index, strict=True) if isinstance(pick, slice)]
        block = block.transpose(np.argsort([f"zyx{letter}".index(letter) for letter in kept]))
        if "z" not in kept:
            block = block[None]
        if block.ndim == 4:
            grey, alpha = block[..., :1], block[..., 3:]
            opaque = np.iinfo(block.dtype).max if block.dtype.kind in "iu" else 1
            if (block[..., 1:3] != grey).any() or (alpha != opaque).any():
                raise self._several()
            block = grey[..., 0]
        return block


def _usual_axes(sizes: tuple[int, ...]) -> str:
    """For a bare array: a short last axis is colour, and any others lead."""
    colour = len(sizes) > 3 and sizes[-1] <= _MOST_COLOURS and sizes[0] > 1
    return ("?" * len(sizes) + ("zyx?" if colour else "zyx"))[-len(sizes) :]
