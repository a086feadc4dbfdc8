"""Zarr arrays, groups and OME-Zarr images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from gpuvoltex.io.formats import choose
from gpuvoltex.io.stored import Stored, in_millimetres


@contextmanager
def open_stored(path: Path, dataset: str | None) -> Iterator[Stored]:
    node: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if isinstance(node, zarr.Array):
        yield Stored(node, _named_axes(node))
    elif dataset is None and (pyramids := node.attrs.get("ome", node.attrs).get("multiscales")):
        yield _finest(node, pyramids[0])
    else:
        members = node.members(max_depth=None)
        found = {name: str(item.shape) for name, item in members if getattr(item, "ndim", 0) >= 2}
        array = node[choose(dataset and dataset.lstrip("/"), dict(sorted(found.items())), "arrays")]
        yield Stored(array, _named_axes(array))


def _named_axes(array: Any) -> str | None:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    letters = "".join(str(name)[0].lower() for name in names or ())
    return letters if {"y", "x"} <= set(letters) <= set("tczyx") else None


def _finest(group: Any, pyramid: dict[str, Any]) -> Stored:
    level = pyramid["datasets"][0]
    array = group[level["path"]]
    # Early versions of OME-Zarr have five fixed axes, or give only their names.
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    scale = np.array([in_millimetres(axis.get("unit")) for axis in axes])
    for owner in (level, pyramid):
        for step in owner.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
    letters = "".join(axis["name"][0].lower() for axis in axes)
    sizes = dict(zip(letters, scale.tolist(), strict=True))
    return Stored(array, letters, spacing=tuple(sizes.get(letter, np.nan) for letter in "zyx"))
