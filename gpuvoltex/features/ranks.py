"""Percentiles of a region, exactly, whether or not it fits in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import offsets_of
from gpuvoltex.core.arrays import Array, to_host, working_dtype
from gpuvoltex.regions.stack import Stack

_FEW_PREFIXES = 8
"""So many can each have a table for the next 16 bits."""


def percentiles_of(stack: Stack, voxels: Array, percentiles: Array) -> NDArray[np.float64]:
    """(n, percentiles) of regions of these sizes, as NumPy's linear method gives in float64."""
    backend, sizes = stack.backend, np.asarray(voxels, np.int64)
    places = np.outer(sizes - 1, np.asarray(percentiles) / 100)
    ranks = np.stack([np.floor(places), np.ceil(places)], axis=1).astype(np.int64)
    if stack.values.size <= backend.resident_voxels:
        values, mask = stack.values_in(slice(None)), stack.mask_in(slice(None))
        ranked, _ = backend.sorted_regions(values, mask, sorting_dtype(values.dtype))
        found = to_host(ranked.take(backend.asarray(ranks + offsets_of(sizes)[:-1, None, None])))
    else:
        each = [selected(stack.only(slice(n, n + 1)), r.ravel()) for n, r in enumerate(ranks)]
        found = np.reshape(each, ranks.shape)
    below, above = found.astype(np.float64).swapaxes(0, 1)
    return below + (above - below) * (places % 1)


def sorting_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A float that holds such values. NumPy sorts narrower types ten times as slowly."""
    return np.result_type(dtype, np.float32)


def region_values(stack: Stack) -> Iterator[Array]:
    for planes in stack.slabs(effort=0):
        values, mask = stack.values_in(planes), stack.mask_in(planes)
        values = values.reshape(-1) if mask is None else values[mask]
        yield values[values == values] if values.dtype.kind == "f" else values


def selected(stack: Stack, ranks: NDArray[np.int64]) -> NDArray[Any]:
    """Radix selection: each pass over the volume finds the next digit of every value wanted."""
    dtype = working_dtype(stack.values.dtype)
    prefixes, shift = np.zeros(len(ranks), np.uint64), 8 * dtype.itemsize
    while shift:
        wanted, slots = np.unique(prefixes, return_inverse=True)
        bits = min(shift, 16 if len(wanted) <= _FEW_PREFIXES else 8)
        is_first, shift = shift == 8 * dtype.itemsize, shift - bits
        counts = np.zeros(len(wanted) << bits, np.int64)
        for values in region_values(stack):
            keys = _sortable(to_host(values)) >> shift
            cells = (keys & 2**bits - 1).astype(np.intp)
            if not is_first:
                slot = np.searchsorted(wanted, keys >> bits).clip(max=len(wanted) - 1)
                cells = (slot << bits | cells)[wanted[slot] == keys >> bits]
            counts += np.bincount(cells, minlength=counts.size)
        # Counted on through all prefixes, so that one search serves every rank.
        before = np.append(0, counts.cumsum())
        ranks = ranks + before[slots << bits]
        cells = np.searchsorted(before, ranks, "right") - 1
        ranks = ranks - before[cells]
        prefixes = prefixes << bits | (cells & 2**bits - 1).astype(np.uint64)
    return _from_sortable(prefixes.astype(f"u{dtype.itemsize}"), dtype)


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
