"""The arguments of an array function as stacks on a backend, and its results put back together."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.backends.selection import BackendChoice
from gpuvoltex.core.arrays import Array, as_array, check_sides, namespace, to_device_of, to_host
from gpuvoltex.core.boxes import as_labels, mask_for
from gpuvoltex.core.devices import device_of, using_device, wait_for
from gpuvoltex.core.paging import voxelwise
from gpuvoltex.core.slabs import split
from gpuvoltex.core.volume import Volume
from gpuvoltex.regions.stack import Stack

Piece = tuple[slice, Sequence[Array]]
"""Where along an output's second axis some results go, and one result for each output."""
Result = TypeVar("Result")


class Operands:
    """An array whose last `ndim` axes are one item, and whose leading axes are a batch."""

    def __init__(
        self,
        data: Any,
        mask: Any,
        backend: str,
        noun: str,
        ndim: int = 3,
        max_memory: int | str | None = None,
    ) -> None:
        self._device, self._backends = device_of(data, mask), BackendChoice(backend, max_memory)
        self.backend = self._backends.on(self._device)
        with using_device(self._device):
            self._take(data, mask, noun, ndim)

    def _take(self, data: Any, mask: Any, noun: str, ndim: int) -> None:
        if isinstance(data, Volume | str | os.PathLike):
            raise TypeError(
                f"the {noun} must be an array: pass the .array (and .mask) of what read gives"
            )
        array = as_array(data, f"the {noun}")
        if array.ndim < 2:
            raise ValueError(f"the {noun} must have 2 axes or more, not the shape {array.shape}")
        self.shape: tuple[int, ...] = array.shape
        self.leading = self.shape[:-ndim]
        sides = (1, *self.shape[-ndim:])[-3:]
        check_sides(sides, f"the {noun}")
        self.values = array.reshape(math.prod(self.leading), *sides)
        self._noun = noun
        self._mask = None if mask is None else self._region(mask, sides)
        if isinstance(data, np.ma.MaskedArray):
            known = ~np.ma.getmaskarray(data).reshape(self.values.shape)
            self._mask = known if self._mask is None else known & to_host(self._mask)

    def _region(self, mask: Any, sides: tuple[int, ...]) -> Array:
        """One mask may serve the whole batch."""
        item, mask = self.shape[len(self.leading) :], mask_for(self.values, mask)
        labels = as_labels(mask, item if mask.shape == item else self.shape)
        if labels.dtype != bool:
            labels = voxelwise(lambda part: part != 0, labels) if labels.ndim == 3 else labels != 0
        region = labels.reshape(-1, *sides)
        return namespace(region).broadcast_to(region, self.values.shape)

    def holding(self, values: Array) -> "Operands":
        """The same regions, in other values of the same shape."""
        other = copy.copy(self)
        other.values = values
        return other

    def swap_leading_sides(self) -> None:
        self.values = self.values.swapaxes(1, 2)
        self._mask = None if self._mask is None else self._mask.swapaxes(1, 2)

    def _name(self, index: int) -> str:
        place = ", ".join(str(n) for n in np.unravel_index(index, self.leading or (1,)))
        return f"{self._noun} {place}" if self.leading else f"the {self._noun}"

    def stack(self, items: slice) -> Stack:
        values = self.values[items]
        mask = None if self._mask is None else self._mask[items]
        if values.size <= self.backend.resident_voxels:
            values = self.backend.asarray(values)
            mask = None if mask is None else self.backend.asarray(mask, bool)
        names = _Names(self._name, range(items.start, items.stop))
        return Stack(self.backend, names, values, mask)

    def run(self, work: Callable[[], Result]) -> Result:
        """Do `work` as `BackendChoice.run` does, with `backend` set to the one in use."""

        def on(backend: Backend) -> Result:
            self.backend = backend
            if backend.xp is np:
                wait_for(self._device)  # Its threads will fetch the data.
            return work()

        return self._backends.run(on, self._device, self.values.size)

    def apply(
        self,
        function: Callable[[Stack], Iterable[Piece]],
        outputs: Sequence[tuple[tuple[int, ...], Any]],
        effort: int = 1,
    ) -> list[Array]:
        """Run `function` on the items a few at a time, and gather its pieces where the input lay.

        `outputs` gives each output's shape for one item, and its type.
        """
        return [
            to_device_of(self.values, part)
            for part in self.run(lambda: self._gather(function, outputs, effort))
        ]

    def _gather(
        self,
        function: Callable[[Stack], Iterable[Piece]],
        outputs: Sequence[tuple[tuple[int, ...], Any]],
        effort: int,
    ) -> list[Array]:
        count, backend = len(self.values), self.backend
        voxels = math.prod(self.values.shape[1:])
        size = max(voxels, *(math.prod(shape) for shape, _ in outputs))
        n_workers = backend.n_workers() if effort * count * voxels >= backend.batch_voxels else 1
        runs = split(slice(0, count), backend.batch_voxels // size, n_workers)
        xp = np if backend.xp is np else namespace(self.values)
        results = [xp.empty((count, *shape), dtype) for shape, dtype in outputs]

        def fill(items: slice) -> None:
            for place, parts in function(self.stack(items)):
                for index, part in enumerate(parts):
                    here = to_device_of(results[index], part)
                    if here.shape == results[index].shape:
                        results[index] = here
                    else:
                        results[index][items, place] = here

        # A large volume keeps every thread busy with its own slabs.
        for _ in (map if voxels > backend.slab_voxels else backend.map)(fill, runs):
            pass
        return results


class _Names(Sequence[str]):
    """Names made on demand, since only an error needs one and a batch may be thousands."""

    def __init__(self, name: Callable[[int], str], indices: range) -> None:
        self._name, self._indices = name, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, key: Any) -> Any:
        chosen = self._indices[key]
        return _Names(self._name, chosen) if isinstance(chosen, range) else self._name(chosen)
