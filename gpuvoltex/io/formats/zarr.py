"""Zarr arrays, groups and OME-Zarr images."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from gpuvoltex.core.orientation import affine_of_axes
from gpuvoltex.io.formats import choose, is_zarr
from gpuvoltex.io.stored import Request, Stored
from gpuvoltex.io.units import in_millimetres


@contextmanager
def open_stored(path: Path, request: Request) -> Iterator[Stored]:
    root = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    name = (request.dataset or "").strip("/")
    if isinstance(root, zarr.Array):  # It may be one level of an image.
        above = zarr.open(path.parent, mode="r") if is_zarr(path.parent) else None
        yield _array_in(above, path.name) if above is not None else Stored(root, _named_axes(root))
        return
    if not name and "bioformats2raw.layout" in _attributes(root):
        images = {n: "an image" for n, group in root.groups() if _pyramid_of(group)}
        name = choose(None, dict(sorted(images.items())), "series")
    node: Any = root.get(name) if name else root
    if isinstance(node, zarr.Group) and (pyramid := _pyramid_of(node)):
        yield _array_in(node, pyramid["datasets"][0]["path"])
        return
    if not isinstance(node, zarr.Array):
        members = root.members(max_depth=None)
        found = {own: str(item.shape) for own, item in members if getattr(item, "ndim", 0) >= 2}
        name = choose(name or None, dict(sorted(found.items())), "arrays")
    group, _, level = name.rpartition("/")
    yield _array_in(root[group] if group else root, level)


def _attributes(group: Any) -> Any:
    """From version 0.5 on, OME-Zarr keeps its own under one key."""
    return group.attrs.get("ome", group.attrs)


def _pyramid_of(group: Any) -> Any:
    return next(iter(_attributes(group).get("multiscales", ())), None)


def _named_axes(array: Any) -> str | None:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    letters = "".join(str(name)[0].lower() for name in names or ())
    return letters if {"y", "x"} <= set(letters) <= set("tczyx") else None


def _array_in(group: Any, name: str) -> Stored:
    """With its axes and its place, if it is a level of the group's image."""
    array, pyramid = group[name], _pyramid_of(group) or {"datasets": ()}
    level = next((level for level in pyramid["datasets"] if level["path"] == name), None)
    if level is None:
        return Stored(array, _named_axes(array))
    # Early versions of OME-Zarr have five fixed axes, or give only their names.
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (level, pyramid):
        for step in owner.get("coordinateTransformations", ()):
            scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1)
            shift += step.get("translation", 0)
    letters = "".join(axis["name"][0].lower() for axis in axes)
    spatial = [letters.index(letter) for letter in "xyz" if letter in letters]
    units = np.array([in_millimetres(axes[n].get("unit")) for n in spatial])
    spacing = (*scale[spatial] * units, np.nan)[2::-1]
    if np.isnan(units).all() and (scale[spatial] == 1).all() and not shift.any():
        return Stored(array, letters)  # That is what writers put when they know nothing.
    units = np.nan_to_num(units, nan=in_millimetres("um"))  # Only to lay masks by.
    affine = affine_of_axes(np.diag(scale[spatial] * units), shift[spatial] * units)
    return Stored(array, letters, [affine], spacing, is_oriented=False)
