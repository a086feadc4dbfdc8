"""Giving the voxels of a file their orientation and their size."""

import math

import numpy as np

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.orientation import Affine, Turn, as_decimal, spacing_of
from gpuvoltex.core.volume import FileGeometry, Volume
from gpuvoltex.io.stored import Stored

_ROUNDING = 1e-4


def turned_to_lps(array: Array, stored: Stored) -> Volume:
    forms = [
        f for f in stored.forms if np.isfinite(f).all() and np.linalg.matrix_rank(f[:3, :3]) == 3
    ]
    is_oriented = bool(forms) and stored.is_oriented
    turn = Turn.nearest(forms[0]) if is_oriented else Turn()
    sizes = _sizes(forms[0], stored) if is_oriented else stored.spacing
    spacing = _known(sizes, array.shape) if stored.is_to_scale else None
    as_stored = forms[0] if is_oriented and spacing else None
    forms = [turn.affine(form, array.shape) for form in forms]
    affine = forms[0] if is_oriented and spacing else None
    z, y, x = (spacing[axis] if spacing else 0 for axis in turn.order)
    return Volume(
        turn.array(array),
        None,
        (z, y, x) if spacing else None,
        affine,
        turn=turn,
        patient_id=(stored.series.patient_id or None) if stored.series else None,
        series=stored.series,
        file_geometry=FileGeometry(affine, forms, is_oriented, stored.nifti_fields, as_stored),
    )


def _sizes(affine: Affine, stored: Stored) -> tuple[float, ...]:
    """Slices lie as far apart as their planes do, which is less than a step if they are tilted.

    A size that the file states goes before one that differs from it by the cosines' rounding.
    """
    _, y, x = spacing_of(affine)
    slices_per_mm = math.hypot(*np.linalg.inv(affine[:3, :3])[0])
    found = 1 / slices_per_mm, y, x
    return tuple(
        stated if abs(stated - own) <= _ROUNDING * own else own
        for stated, own in zip(stored.spacing or found, found, strict=True)
    )


def _known(sizes: tuple[float, ...] | None, shape: tuple[int, ...]) -> tuple[float, ...] | None:
    """None unless every axis has a size. A single slice needs none, and takes that of x."""
    if sizes is None:
        return None
    z, y, x = map(float, sizes)
    z = x if shape[0] == 1 and not z > 0 else z
    return tuple(map(as_decimal, (z, y, x))) if all(0 < size < 1e30 for size in (z, y, x)) else None
