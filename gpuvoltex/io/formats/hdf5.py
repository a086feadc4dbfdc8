"""HDF5, through h5py."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from gpuvoltex.io.formats import choose
from gpuvoltex.io.stored import Stored, in_millimetres


@contextmanager
def open_stored(path: Path, dataset: str | None) -> Iterator[Stored]:
    with h5py.File(path, "r") as file:
        arrays: dict[str, Any] = {}
        file.visititems(
            lambda name, item: arrays.update({name: getattr(item, "shape", None) or ()})
        )
        least = 3 if dataset is None and any(len(shape) >= 3 for shape in arrays.values()) else 2
        found = {name: str(shape) for name, shape in arrays.items() if len(shape) >= least}
        data = file[choose(dataset and dataset.lstrip("/"), found, "arrays")]
        sizes = data.attrs.get("element_size_um")  # As ilastik and Fiji write it.
        spacing = None if sizes is None else tuple(sizes[-3:] * in_millimetres("um"))
        yield Stored(data, None, spacing=spacing)
