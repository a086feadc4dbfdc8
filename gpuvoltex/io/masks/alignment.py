"""Laying a mask from its own grid onto an image's, or refusing one whose place is unsure."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.boxes import as_labels, bounding_box
from gpuvoltex.core.orientation import Affine, Turn
from gpuvoltex.core.volume import Volume

ROUNDING = 0.05
"""How far, in voxels, a header's rounding may move a corner of the grid."""


class Placed(NamedTuple):
    corner: tuple[int, ...]
    """The voxel of the image at which the labels start. They may reach beyond it."""
    labels: Array
    turn: Turn | None = None
    """How the mask's axes were turned."""


def aligned(mask: Volume, image: Volume, resample: bool, wanted: Sequence[int] = ()) -> Array:
    """The mask's whole labels, with the image's shape and axes. `wanted` ones must lie in it."""
    shape, found = image.array.shape, placed_volume(mask, image, resample, wanted)
    if found.labels.shape == shape and not any(found.corner):
        return found.labels
    whole = np.zeros(shape, found.labels.dtype)  # Its untouched pages take no memory.
    corner, labels, _ = within(found, shape)
    whole[*(slice(at, at + side) for at, side in zip(corner, labels.shape, strict=True))] = labels
    return whole


def placed_volume(
    mask: Volume, image: Volume, resample: bool, wanted: Sequence[int] = ()
) -> Placed:
    labels = mask.turn.inverse().array(as_labels(mask.array, mask.array.shape))
    forms = [mask.turn.inverse().affine(form, mask.array.shape) for form in mask.forms]
    if forms and image.forms and mask.is_oriented == image.is_oriented:
        return placed(labels, forms, image, resample, wanted)
    if image.turn != Turn():
        raise ValueError(
            "the mask's file has no orientation and the image's axes were turned to LPS, so the two"
            " cannot be matched; save the mask with the image's geometry, as NIfTI or NRRD"
        )
    return Placed((0, 0, 0), as_labels(labels, image.array.shape))


def placed(
    labels: Array,
    forms: Sequence[Affine],
    image: Volume,
    resample: bool,
    wanted: Sequence[int] = (),
    is_whole: bool = True,
) -> Placed:
    """Place labels that have these affines, of which the first is the true one.

    Labels that are not a whole file's, but were put together by true positions, go by those alone.
    """
    shape, images = image.array.shape, image.forms[: None if is_whole else 1]
    fits = [fit for own in forms for form in images if (fit := _on_the_grid(labels, own, form))]
    whole = [fit for fit in fits if fit.labels.shape == shape and not any(fit.corner)]
    if whole:
        return next((fit for fit in whole if fit.turn == image.turn), whole[0])
    both = f"Image: {geometry(shape, image.forms[0])}. Mask: {geometry(labels.shape, forms[0])}"
    if is_whole and _is_unset(forms[0]) and image.turn.array(labels).shape == shape:
        raise ValueError(
            "the mask has the image's shape, but an identity affine, as if its geometry was lost."
            f" {both}. Save it with the image's geometry"
        )
    places = {(fit.corner, fit.turn) for fit in fits}
    rivals = [own for own in (forms, images) if _are_rivals(own)]
    if len(places) > 1 or (rivals and not fits):
        raise ValueError(
            "the mask could lie in two places, since a file's qform and sform differ, or the"
            f" slices are tilted. {both}. Save the mask with the image's own shape and header"
        )
    if not (fits or resample):
        raise ValueError(
            f"the mask does not lie on the image's grid. {both}. If they do show the same space,"
            " set resample_mask"
        )
    to_image: Affine = np.eye(4)
    if fits:
        found = fits[0]
        to_image[:3, 3] = found.corner
        share = _share_outside(found.labels, to_image, shape, wanted)
    else:
        to_image = np.linalg.solve(image.forms[0], forms[0])
        found = _nearest(labels, to_image, shape)
        share = _share_outside(labels, to_image, shape, wanted)
    if share:
        raise ValueError(
            f"{outside(share)}. {both}. To describe the rest, crop the mask to the image"
        )
    return found


def outside(share: float) -> str:
    return f"{max(100 * share, 0.1):.3g}% of the region lies outside the image"


def within(found: Placed, shape: Sequence[int]) -> Placed:
    """Less what lies beyond the image."""
    own = zip(found.corner, shape, strict=True)
    labels = found.labels[*(slice(max(-at, 0), max(side - at, 0)) for at, side in own)]
    return Placed(tuple(max(at, 0) for at in found.corner), labels)


def geometry(shape: Sequence[int], affine: Affine) -> str:
    steps, origin = affine[:3, :3].T.round(4) + 0, affine[:3, 3].round(4) + 0
    return f"shape {tuple(shape)}, origin {origin.tolist()}, z, y, x steps {steps.tolist()}"


def _corners(ends: Any) -> NDArray[Any]:
    return np.array([*product(*ends, [1])])


def _on_the_grid(labels: Array, affine: Affine, image: Affine) -> Placed | None:
    """If turning the axes and a shift by whole voxels are all that it takes."""
    to_image = np.linalg.solve(image, affine)
    turn = Turn.nearest(to_image[[2, 1, 0, 3]])
    to_image, labels = turn.affine(to_image, labels.shape), turn.array(labels)
    corners, shift = _corners((0, side - 1) for side in labels.shape), np.rint(to_image[:3, 3])
    if abs((corners @ to_image.T - corners)[:, :3] - shift).max() > ROUNDING:
        return None
    return Placed(tuple(shift.astype(int).tolist()), labels, turn)


def _is_unset(affine: Affine) -> bool:
    """As libraries write it when they are given none, or only a voxel size."""
    steps = affine[:3, 2::-1]
    return not affine[:3, 3].any() and not (steps - np.diag(steps.diagonal())).any()


def _are_rivals(forms: Sequence[Affine]) -> bool:
    return any(not np.allclose(form, forms[0], rtol=0, atol=1e-3) for form in forms)


def _share_outside(
    labels: Array, to_image: Affine, shape: Sequence[int], wanted: Sequence[int]
) -> float:
    """Of the region's voxels, those that do not even touch the image."""
    reach = 0.5 * (1 + abs(to_image[:3, :3]).sum(axis=1)) - ROUNDING

    def are_outside(voxels: NDArray[Any]) -> NDArray[np.bool_]:
        places = voxels[:, :3] @ to_image[:3, :3].T + to_image[:3, 3]
        return np.logical_or.reduce(
            (places <= -reach) | (places >= np.subtract(shape, 1) + reach), 1
        )

    box = bounding_box(labels)
    if box is None or not are_outside(_corners((s.start, s.stop - 1) for s in box)).any():
        return 0.0
    beyond = count = 0
    for z in range(box[0].start, box[0].stop):
        plane = labels[z : z + 1]
        voxels = np.argwhere(np.isin(plane, wanted) if wanted else plane) + np.array([z, 0, 0])
        beyond, count = beyond + int(are_outside(voxels).sum()), count + len(voxels)
    return beyond / max(count, 1)


def _nearest(labels: Array, to_image: Affine, shape: Sequence[int]) -> Placed:
    from scipy.ndimage import affine_transform

    box = bounding_box(labels) or (slice(0, 1),) * 3
    reached = (_corners((s.start - 1, s.stop) for s in box) @ to_image.T)[:, :3]
    starts = np.floor(reached.min(axis=0)).clip(0, np.subtract(shape, 1)).astype(int)
    stops = np.ceil(reached.max(axis=0) + 1).clip(starts + 1, shape).astype(int)
    to_mask = np.linalg.inv(to_image)
    to_mask[:3, 3] += to_mask[:3, :3] @ starts
    found = affine_transform(
        labels, to_mask, output_shape=tuple(stops - starts), order=0, mode="grid-constant"
    )
    return Placed(tuple(starts.tolist()), found)
