"""The local and the global peak: the mean within a sphere of 1 cm³, which may leave the region."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import each_volume
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.boxes import Box, as_slices
from gpuvoltex.core.denormals import as_float64
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

TAGS = "loc_peak_loc", "loc_peak_glob"
RADIUS = 10 * (3 / (4 * math.pi)) ** (1 / 3)
"""In millimetres."""


def local_intensity_features(region: DiscretisedRegion) -> Columns:
    batch, xp, rows = region.batch, region.backend.xp, []
    values, masks = batch.values_in(slice(None)), batch.mask_in(slice(None))
    own = zip(each_volume(values), each_volume(values if masks is None else masks), strict=True)
    for (volume, mask), spacing, greatest in zip(
        own, batch.spacings or (), batch.greatest, strict=True
    ):
        mask = xp.ones(volume.shape, bool) if masks is None else mask
        (box,) = as_slices(batch.backend.mask_extents(mask[None])[..., :2])
        below = as_float64(volume) - greatest  # So that a flat region gives its value exactly.
        means, mask = _sphere_means(batch.backend, below, box, spacing or (1, 1, 1)), mask[box]
        rows.append(
            [greatest + float(means[own].max()) for own in (mask & (below[box] == 0), mask)]
        )
    return {"local_intensity": np.array(rows).T}


def _sphere_means(backend: Backend, values: Array, box: Box, spacing: Sequence[float]) -> Array:
    """Around each voxel of the box, of the voxels that the scan has and that are not NaN."""
    from scipy.fft import next_fast_len

    xp, fft, shape = backend.xp, backend.fft, values.shape
    reach = tuple(
        min(math.floor(RADIUS / size), side - 1) for size, side in zip(spacing, shape, strict=True)
    )
    lacking = [
        max(own - span.start, span.stop + own - side, 0)
        for own, span, side in zip(reach, box, shape, strict=True)
    ]
    sides, sphere = (
        [next_fast_len(side + more, True) for side, more in zip(shape, lacking, strict=True)],
        _sphere(reach, tuple(spacing)),
    )
    spectrum, places = (
        fft.rfftn(xp.asarray(sphere), sides, (0, 1, 2)),
        np.ix_(
            *(
                (np.arange(s.start, s.stop) + r) % n
                for s, r, n in zip(box, reach, sides, strict=True)
            )
        ),
    )

    def sums(terms: Array) -> Array:
        whole = fft.irfftn(fft.rfftn(terms, sides, (0, 1, 2)) * spectrum, sides, (0, 1, 2))
        return whole[*map(xp.asarray, places)]

    known = values == values
    if not any(lacking) and known.all():
        return sums(values) / sphere.sum()
    return sums(xp.where(known, values, 0.0)) / xp.rint(sums(known.astype(float)))


@lru_cache(16)
def _sphere(reach: tuple[int, ...], spacing: tuple[float, ...]) -> NDArray[Any]:
    z, y, x = np.ix_(
        *((np.arange(-own, own + 1) * size) ** 2 for own, size in zip(reach, spacing, strict=True))
    )
    return (z + y + x <= RADIUS**2).astype(float)
