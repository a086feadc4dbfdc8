"""Haralick's fourteen measures, from the sums that a backend takes over a matrix."""

import math

import numpy as np

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, last_axis_first, on_device, to_host
from gpuvoltex.core.constants import HARALICK
from gpuvoltex.core.slabs import split
from gpuvoltex.core.sums import MatrixSums
from gpuvoltex.features.matrices import Floats

_WORTH_THREADS = 2**17


def _expm1(values: Array) -> Array:
    """On the host, the C library's, since the last bit of NumPy's depends on the processor."""
    if on_device(values):
        return np.expm1(values)
    return np.fromiter(map(math.expm1, values.ravel().tolist()), float).reshape(values.shape)


def haralick_measures(sums: MatrixSums) -> dict[str, Floats]:
    """By the names in `HARALICK`. Those that a single level leaves undefined take their limit."""
    is_flat = sums.side == 1
    information = np.where(is_flat, 0, np.maximum(sums.information, 0))
    variances = np.where(is_flat, 1, sums.row_variance * sums.column_variance)
    larger_entropy = np.where(is_flat, 1, np.maximum(sums.row_entropy, sums.column_entropy))
    return {
        "energy": sums.energy,
        "entropy": sums.row_entropy + sums.column_entropy - information,
        "correlation": np.where(is_flat, 1, sums.covariance / np.sqrt(variances)),
        "contrast": sums.contrast,
        "homogeneity": sums.homogeneity,
        "variance": sums.row_variance,
        "sum_average": sums.sum_mean + 2,  # The formulas number levels from 1.
        "sum_entropy": sums.sum_entropy,
        "sum_variance": sums.sum_variance,
        "difference_entropy": sums.difference_entropy,
        "difference_variance": sums.difference_variance,
        "imc1": 0 - information / larger_entropy,
        "imc2": np.sqrt(0 - _expm1(-2 * information)),
        "mcc": np.where(is_flat, 1, sums.second_singular_value),
    }


def sums_of(backend: Backend, counts: Array, mcc: bool) -> Array:
    """`Kernels.matrix_sums` of (..., levels, levels), on the backend."""
    matrices = counts.reshape(-1, *counts.shape[-2:])
    n_workers = backend.n_workers() if matrices.size >= _WORTH_THREADS else 1
    parts = split(slice(0, len(matrices)), backend.slab_voxels // matrices[0].size, n_workers)
    sums = list(backend.map(lambda part: backend.matrix_sums(matrices[part], mcc), parts))
    joined = sums[0] if len(sums) == 1 else backend.xp.concatenate(sums)
    return joined.reshape(*counts.shape[:-2], -1)


def as_measures(sums: Array) -> Array:
    """(..., 14) from (..., `MatrixSums`), where they lie."""
    with np.errstate(all="ignore"):
        measures = haralick_measures(MatrixSums(*last_axis_first(sums)))
    return np.concatenate([measures[name][..., None] for name in HARALICK], axis=-1)


def measures_of(backend: Backend, counts: Array) -> Floats:
    """(..., 14) on the host, of (..., levels, levels)."""
    return as_measures(to_host(sums_of(backend, counts, mcc=True)))
