"""HDF5, through h5py, with what ilastik, Fiji, NeXus and Imaris say about their arrays."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpuvoltex.io.formats import choose
from gpuvoltex.io.stored import Frames, Request, Stored
from gpuvoltex.io.units import in_millimetres

_IMARIS = "DataSet/ResolutionLevel 0"


@contextmanager
def open_stored(path: Path, request: Request) -> Iterator[Stored]:
    with h5py.File(path, "r") as file:
        if request.dataset is None and _IMARIS in file and "DataSetInfo/Image" in file:
            yield _imaris(file)
            return
        data = file.get(request.dataset) if request.dataset else _nexus_signal(file)
        if not isinstance(data, h5py.Dataset):
            shapes = dict(_arrays(file, "", set()))
            least = 3 if not request.dataset and any(len(s) >= 3 for s in shapes.values()) else 2
            found = {name: str(shape) for name, shape in shapes.items() if len(shape) >= least}
            data = file[choose(request.dataset, found, "arrays")]
        sizes = data.attrs.get("element_size_um")  # As ilastik and Fiji write it.
        spacing = None if sizes is None else (np.nan, *sizes * in_millimetres("um"))[-3:]
        tags = json.loads(data.attrs.get("axistags", '{"axes": []}'))["axes"]
        axes = "".join(tag["key"] for tag in tags)
        yield Stored(data, axes if len(axes) == data.ndim else None, spacing=spacing)


def _arrays(group: Any, prefix: str, seen: set[Any]) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each array once, however many links lead to it."""
    for name, item in group.items():
        if item is None or item in seen:  # None is a dead link.
            continue
        seen.add(item)
        if isinstance(item, h5py.Group):
            yield from _arrays(item, f"{prefix}{name}/", seen)
        else:
            yield prefix + name, getattr(item, "shape", None) or ()


def _nexus_signal(node: Any) -> Any:
    """The array that the attributes `default` and `signal` lead to, if they do."""
    for attribute in "default", "default", "default", "signal":
        if isinstance(node, h5py.Group) and attribute in node.attrs:
            node = node.get(_text(node.attrs[attribute]))
    return node


def _text(attribute: Any) -> str:
    """Imaris stores text as an array of single characters."""
    parts = np.ravel(attribute).tolist()
    return (
        b"".join(parts).decode(errors="replace") if isinstance(parts[0], bytes) else str(parts[0])
    )


def _imaris(file: Any) -> Stored:
    """Its arrays are padded to whole chunks."""
    about, moments = file["DataSetInfo/Image"].attrs, file[_IMARIS]
    shape = tuple(int(_text(about[axis])) for axis in "ZYX")
    lengths = [
        float(_text(about[f"ExtMax{n}"])) - float(_text(about[f"ExtMin{n}"])) for n in (2, 1, 0)
    ]
    leading = len(moments), len(moments["TimePoint 0"]), shape[0]
    arrays = [
        [moments[f"TimePoint {time}/Channel {channel}/Data"] for channel in range(leading[1])]
        for time in range(leading[0])
    ]

    def plane(number: int) -> Any:
        time, channel, z = np.unravel_index(number, leading)
        return arrays[time][channel][z, : shape[1], : shape[2]]

    spacing = np.divide(lengths, shape) * in_millimetres(_text(about.get("Unit", "um")))
    return Stored(
        Frames(leading, shape[1:], arrays[0][0].dtype, plane), "tczyx", spacing=tuple(spacing)
    )
