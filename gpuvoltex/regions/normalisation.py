"""Bringing values of arbitrary units, such as MR's, to z-scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import Volumes
from gpuvoltex.backends.protocol import Backend, PerVolume
from gpuvoltex.core.arrays import Array, namespace
from gpuvoltex.core.checks import choice
from gpuvoltex.core.denormals import as_float64
from gpuvoltex.core.errors import INFINITE
from gpuvoltex.core.paging import release
from gpuvoltex.core.slabs import split
from gpuvoltex.regions.resegmentation import means_and_deviations
from gpuvoltex.regions.scans import Region, Scan
from gpuvoltex.regions.stack import Stack, beside_voxels, voxel_by_voxel

_KINDS = {"zscore": False, "zscore-region": True}
_VOXELS_AT_A_TIME = 2**18


@dataclass(frozen=True)
class Normalisation:
    by_region: bool = False
    scale: float = 1
    ddof: int = 0
    limit: float = math.inf
    """The standard deviations at which values are clipped."""

    @classmethod
    def checked(cls, normalize: Any) -> "Normalisation | None":
        return None if normalize is None else cls(_KINDS[choice("normalize", normalize, _KINDS)])

    def measure(self, scan: Scan) -> None:
        """Note the whole scan's moments, before its regions are cut out."""
        if self.by_region or scan.moments:
            return
        count = mean = squares = 0.0
        for planes in split(
            slice(0, len(scan.values)),
            _VOXELS_AT_A_TIME * 64 ** (scan.device is not None) // scan.values[0].size,
        ):
            part = as_float64(scan.values[planes]).ravel()
            part = part[part == part] if scan.values.dtype.kind == "f" else part
            if part.size:  # Chan's way to merge, which loses no digits to a large mean.
                own = float(part.mean())
                if not math.isfinite(own):
                    raise ValueError(INFINITE)
                part, share = part - own, part.size / (count + part.size)
                squares += float((part * part).sum()) + (own - mean) ** 2 * count * share
                count, mean = count + part.size, mean + (own - mean) * share
            release(scan.values)
        scan.moments = count, mean, squares

    def by_scans(self, regions: Sequence[Region], backend: Backend, values: Volumes) -> Volumes:
        counts, means, squares = np.transpose([region.scan.moments or () for region in regions])
        return self._scores(
            backend, values, means, np.sqrt(squares / (counts - self.ddof).clip(min=1))
        )

    def by_regions(self, stack: Stack) -> Stack:
        means, deviations = means_and_deviations(stack.without_nan())
        stack.refuse(~np.isfinite(means), INFINITE)
        return replace(stack, values=self._scores(stack.backend, stack.values, means, deviations))

    def _scores(
        self, backend: Backend, values: Volumes, means: PerVolume, deviations: PerVolume
    ) -> Volumes:
        """Values that are all the same become 0."""
        mean, deviation = (
            beside_voxels(backend, values, own)
            for own in (means, np.where(deviations > 0, deviations, 1))
        )

        def scores(part: Array) -> Array:
            found = (as_float64(part) - mean) / deviation
            found = (
                found
                if self.limit == math.inf
                else namespace(found).clip(found, -self.limit, self.limit)
            )
            return found if self.scale == 1 else found * self.scale

        return voxel_by_voxel(scores, values)
