"""Percentiles of a region, exactly, whether or not it fits in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array, to_host, working_dtype
from gpuvoltex.texture.stack import Stack

_DIGIT_BITS = 8


def percentiles_of(stack: Stack, voxels: Array, percentiles: Array) -> NDArray[np.float64]:
    """(n, percentiles) of regions of these sizes, as NumPy's linear method gives in float64."""
    volumes = (stack.only(slice(n, n + 1)) for n in range(len(stack)))
    return np.array(
        [_of_one(v, int(size), percentiles) for v, size in zip(volumes, voxels, strict=True)]
    )


def _of_one(stack: Stack, voxels: int, percentiles: Array) -> NDArray[np.float64]:
    places = np.asarray(percentiles) / 100 * (voxels - 1)
    ranks = np.array([np.floor(places), np.ceil(places)], np.int64)
    if stack.values.size <= stack.backend.resident_voxels:
        region = stack.backend.xp.concatenate(list(_region_values(stack)))
        region.sort()
        found = to_host(region[stack.backend.asarray(ranks)])
    else:
        found = _select(stack, ranks.ravel()).reshape(ranks.shape)
    below, above = found.astype(np.float64)
    return below + (above - below) * (places % 1)


def _region_values(stack: Stack) -> Iterator[Array]:
    for planes in stack.slabs(effort=0):
        values, mask = stack.values_in(planes), stack.mask_in(planes)
        known = values == values
        yield values[known if mask is None else known & mask]


def _select(stack: Stack, ranks: NDArray[np.int64]) -> NDArray[Any]:
    """Radix selection: each pass over the volume finds the next byte of every value wanted."""
    dtype = working_dtype(stack.values.dtype)
    prefixes = np.zeros(len(ranks), f"u{dtype.itemsize}")
    for shift in reversed(range(0, 8 * dtype.itemsize, _DIGIT_BITS)):
        wanted, slots = np.unique(prefixes, return_inverse=True)
        counts = np.zeros((len(wanted), 2**_DIGIT_BITS), np.int64)
        for values in _region_values(stack):
            keys = _sortable(to_host(values)) >> shift
            leading = keys >> _DIGIT_BITS
            slot = np.searchsorted(wanted, leading).clip(max=len(wanted) - 1)
            cells = (slot << _DIGIT_BITS | keys.astype(np.uint8))[wanted[slot] == leading]
            counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
        up_to = counts.cumsum(axis=1)[slots]
        digits = (up_to <= ranks[:, None]).sum(axis=1)
        ranks = ranks - (up_to - counts[slots])[np.arange(len(ranks)), digits]
        prefixes = prefixes << _DIGIT_BITS | digits.astype(prefixes.dtype)
    return _from_sortable(prefixes, dtype)


def _sortable(values: NDArray[Any]) -> NDArray[Any]:
    """Unsigned integers in the order of the values."""
    bits = values.view(f"u{values.itemsize}")
    sign = bits.dtype.type(1 << 8 * values.itemsize - 1)
    if values.dtype.kind == "f":
        return np.where(bits & sign, ~bits, bits | sign)
    return bits ^ sign if values.dtype.kind == "i" else bits


def _from_sortable(keys: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    sign = keys.dtype.type(1 << 8 * dtype.itemsize - 1)
    if dtype.kind == "f":
        return np.where(keys & sign, keys ^ sign, ~keys).view(dtype)
    return (keys ^ sign if dtype.kind == "i" else keys).view(dtype)
