"""Voxel sizes, and the caution for a cohort that mixes them."""

from collections.abc import Iterable

import numpy as np

from gpuvoltex.core.checks import real_number
from gpuvoltex.core.orientation import spacing_of
from gpuvoltex.core.volume import Volume
from gpuvoltex.texture.features import listed

Spacing = tuple[float, float, float]
_ALIKE = 1.02


def voxel_size(volume: Volume) -> Spacing | None:
    if volume.spacing is None:
        return None if volume.affine is None else spacing_of(np.asarray(volume.affine))
    if np.shape(volume.spacing) != (3,):
        raise ValueError(f"spacing must be (z, y, x), not {volume.spacing!r}")
    z, y, x = (real_number("each of spacing", size) for size in volume.spacing)
    return z, y, x


def mixed_spacings(spacings: Iterable[Spacing | None]) -> str | None:
    known = np.array(sorted({spacing for spacing in spacings if spacing}))
    if not known.size or (known.max(axis=0) <= _ALIKE * known.min(axis=0)).all():
        return None
    sizes = list(dict.fromkeys(" x ".join(f"{size:.3g}" for size in row) for row in known))
    return (
        f"the volumes have different voxel sizes ({listed(sizes)} mm along z, y, x), and texture"
        " features depend on them; set resample to bring all to one size"
    )
