"""Voxel sizes: a volume's own, and the one that a model brings all its scans to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.checks import real_number
from gpuvoltex.core.orientation import spacing_of
from gpuvoltex.core.volume import Volume

Spacing = tuple[float, float, float]
VoxelSize = tuple[float | None, ...]
"""Along z, y and x, with None for an axis that is kept as it is."""

ALIKE = 1.05 + 1e-6
"""Sizes within this ratio count as one: a shift of half a voxel blurs more than that gains."""
_THICK = 1.5 - 1e-6
_FURTHEST_FROM_MEDIAN = 3 + 1e-6


class Geometry(NamedTuple):
    name: str
    spacing: Spacing | None
    shape: tuple[int, ...] = (2, 2, 2)


def voxel_size(volume: Volume) -> Spacing | None:
    if volume.spacing is None:
        return None if volume.affine is None else spacing_of(np.asarray(volume.affine))
    if np.shape(volume.spacing) != (3,):
        raise ValueError(f"spacing must be (z, y, x), not {volume.spacing!r}")
    z, y, x = (real_number("each of spacing", size) for size in volume.spacing)
    return z, y, x


def slice_axis(shape: Sequence[int], spacing: Sequence[float] | None) -> int:
    """The axis across the slices as they were acquired; z if nothing tells."""
    if 1 in shape:
        return list(shape).index(1)
    *_, middle, largest = sorted(spacing or (1, 1))
    return list(spacing).index(largest) if spacing and largest >= _THICK * middle else 0


def geometry_of(name: str, volume: Volume) -> Geometry:
    return Geometry(name, voxel_size(volume), (1, 1, *np.shape(volume.array))[-3:])


def spelled(sizes: Iterable[float | None], between: str = " x ") -> str:
    return between.join("-" if size is None else f"{size:.4g}" for size in sizes)


def alike(one: float, other: float) -> bool:
    return max(one / other, other / one) <= ALIKE


def fits(spacing: Spacing, sizes: VoxelSize) -> bool:
    return all(size is None or alike(own, size) for own, size in zip(spacing, sizes, strict=True))


def common_voxel_size(scans: Sequence[Geometry]) -> VoxelSize | None:
    """The size at which these scans compare; None if none has a spacing.

    It is near the coarsest along each axis, since upsampling leaves the scanner's mark.
    """
    known = [scan for scan in scans if scan.spacing]
    if not known:
        return None
    sizes = np.array([scan.spacing for scan in known])
    sizes[np.equal([scan.shape for scan in known], 1)] = np.nan
    axes = [column[~np.isnan(column)] for column in sizes.T]
    medians = [np.median(axis) if axis.size else np.nan for axis in axes]
    odd = (np.maximum(sizes / medians, medians / sizes) > _FURTHEST_FROM_MEDIAN).any(axis=1)
    if len(known) < len(scans):
        raise ValueError(
            f"{listed([scan.name for scan in scans if not scan.spacing])} have no voxel size, and"
            " the other scans have one; give them a spacing, or set resample=None (--resample none)"
            " to take all as they are"
        )
    if odd.any():
        found = [f"{s.name} ({spelled(s.spacing or ())} mm)" for s in known]
        usual = [None if np.isnan(size) else size for size in medians]
        raise ValueError(
            f"the voxels of {listed(np.compress(odd, found).tolist())} are over three times from"
            f" the usual {spelled(usual)} mm; leave them out, or choose a size, as with --resample"
            f" {spelled(_coarsest(axes), ',')}, or set resample=None (--resample none)"
        )
    return _coarsest(axes)


def _coarsest(axes: Sequence[np.ndarray]) -> VoxelSize:
    """A little finer than the coarsest, where that leaves more scans as they are."""
    sizes: list[float | None] = []
    for axis in axes:
        if not axis.size:
            sizes.append(None)
            continue
        top = axis.max()
        least = axis[axis * ALIKE**2 >= top].min()
        sizes.append(float(f"{top if alike(least, top) else np.sqrt(least * top):.7g}"))
    return tuple(sizes)


def mixed_spacings(spacings: Iterable[Sequence[float] | None]) -> str | None:
    known = np.array(sorted({tuple(spacing) for spacing in spacings if spacing}))
    if not known.size or (known.max(axis=0) <= 1.02 * known.min(axis=0)).all():
        return None
    sizes = list(dict.fromkeys(map(spelled, known)))
    return (
        f"the volumes have different voxel sizes ({listed(sizes)} mm along z, y, x), and texture"
        f" features depend on them; set resample, as to {spelled(_coarsest(list(known.T)), ',')}"
    )
