"""The local and the global peak: the mean within a sphere of 1 cm³, which may leave the region."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.boxes import Box, as_slices, grown_box
from gpuvoltex.core.denormals import comparable
from gpuvoltex.features.ibsi.discretised import Columns, DiscretisedRegion

TAGS = "loc_peak_loc", "loc_peak_glob"
RADIUS = 10 * (3 / (4 * math.pi)) ** (1 / 3)
"""In millimetres."""


def local_intensity_features(region: DiscretisedRegion) -> Columns:
    batch, xp, rows = region.batch, region.backend.xp, []
    for (volume, mask), spacing, greatest in zip(
        batch.each_region(), batch.spacings or (), batch.greatest, strict=True
    ):
        (box,) = as_slices(batch.backend.mask_extents(mask[None])[..., :2])
        spheres, inside = _Spheres(batch.backend, volume, spacing or (1, 1, 1)), mask[box]
        means, corner = spheres.rough_means(box, greatest), [span.start for span in box]
        best = (
            int(xp.where(own, means, -np.inf).argmax())
            for own in (inside & (comparable(volume[box]) == greatest), inside)
        )
        local, anywhere = (
            spheres.mean_at(np.add(corner, np.unravel_index(n, means.shape)), greatest)
            for n in best
        )
        rows.append([local, max(local, anywhere)])
    return {"local_intensity": np.array(rows).T}


class _Spheres:
    """They hold the voxels that the scan has and that are not NaN.

    Means are taken about an `offset`, so that a flat region gives its value exactly.
    """

    def __init__(self, backend: Backend, values: Array, spacing: Sequence[float]) -> None:
        self._backend, self._values = backend, values
        self._reach = tuple(
            min(math.floor(RADIUS / size), side - 1)
            for size, side in zip(spacing, values.shape, strict=True)
        )
        self._sphere = backend.xp.asarray(_sphere(self._reach, tuple(spacing)))

    def mean_at(self, voxel: NDArray[np.int64], offset: float) -> float:
        box = grown_box(tuple(slice(at, at + 1) for at in voxel), self._reach, self._values.shape)
        own = tuple(
            slice(s.start - at + r, s.stop - at + r)
            for s, at, r in zip(box, voxel, self._reach, strict=True)
        )
        return offset + float(
            np.nanmean(to_host(self._values[box][self._sphere[own]]).astype(float) - offset)
        )

    def rough_means(self, box: Box, offset: float) -> Array:
        """Around each voxel of the box, in float32 and to any scale, which finds the greatest."""
        from scipy.fft import next_fast_len

        xp, fft, reach, shape = self._backend.xp, self._backend.fft, self._reach, self._values.shape
        lacking = [
            max(own - span.start, span.stop + own - side, 0)
            for own, span, side in zip(reach, box, shape, strict=True)
        ]
        sides = [
            next_fast_len(max(side + more, span.stop + own), True)
            for side, more, span, own in zip(shape, lacking, box, reach, strict=True)
        ]
        spectrum = fft.fft(
            fft.fft(fft.rfft(self._sphere.astype(np.float32), sides[2]), sides[1], 1), sides[0], 0
        )

        def sums(terms: Array) -> Array:
            product = fft.rfftn(terms.astype(np.float32, copy=False), sides, (0, 1, 2))
            product *= spectrum
            return fft.irfftn(product, sides, (0, 1, 2))[
                *(slice(s.start + r, s.stop + r) for s, r in zip(box, reach, strict=True))
            ]

        below = self._values - (np.float32 if self._values.dtype == np.float32 else np.float64)(
            offset
        )
        known = below == below
        if not any(lacking) and known.all():
            return sums(below)
        return sums(xp.where(known, below, 0)) / xp.rint(sums(known))


@lru_cache(16)
def _sphere(reach: tuple[int, ...], spacing: tuple[float, ...]) -> NDArray[Any]:
    z, y, x = np.ix_(
        *((np.arange(-own, own + 1) * size) ** 2 for own, size in zip(reach, spacing, strict=True))
    )
    return z + y + x <= RADIUS**2
