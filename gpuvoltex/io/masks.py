"""Laying a mask from its own file onto an image's grid."""

from itertools import product

import numpy as np

from gpuvoltex.core.arrays import Array
from gpuvoltex.core.boxes import as_labels, bounding_box
from gpuvoltex.core.orientation import Affine, Turn
from gpuvoltex.core.volume import Volume

_ROUNDING = 0.05
"""How far, in voxels, a header's rounding may move a corner of the grid."""


def aligned(mask: Volume, image: Volume, resample: bool) -> Array:
    """The mask's whole labels, with the image's shape and axes."""
    labels = as_labels(mask.array, mask.array.shape)
    if mask.affine is None or image.affine is None:
        return _by_shape(mask.turn.inverse().array(labels), image)

    # Near 45 degrees, rounding can turn the two differently, so match the axes again.
    to_image = np.linalg.solve(image.affine, mask.affine)
    turn = Turn.nearest(to_image[[2, 1, 0, 3]])
    to_image, labels = turn.affine(to_image, labels.shape), turn.array(labels)
    corners = np.array([*product(*((0, side - 1) for side in labels.shape), [1])])
    shift = np.rint(to_image[:3, 3]).astype(int)
    if abs((corners @ to_image.T - corners)[:, :3] - shift).max() <= _ROUNDING:
        placed = _shifted(labels, shift.tolist(), image.array.shape)
        if placed is not None:
            return placed
    if resample:
        return _nearest(labels, np.linalg.inv(to_image), image.array.shape)
    raise ValueError(
        f"the mask does not lie on the image's grid. Image: {_geometry(image)}. Mask:"
        f" {_geometry(mask)}. If they do show the same space, set resample_mask"
    )


def _by_shape(labels: Array, image: Volume) -> Array:
    if image.turn != Turn():
        raise ValueError(
            "the mask's file has no orientation and the image's axes were turned to LPS, so the two"
            " cannot be matched; save the mask with the image's geometry, as NIfTI or NRRD"
        )
    return as_labels(labels, image.array.shape)


def _shifted(labels: Array, shift: list[int], shape: tuple[int, ...]) -> Array | None:
    """None if some of the region would fall outside the image."""
    if labels.shape == shape and not any(shift):
        return labels
    placed = np.zeros(shape, labels.dtype)  # Its untouched pages take no memory.
    if (box := bounding_box(labels)) is not None:
        target = tuple(slice(s.start + by, s.stop + by) for s, by in zip(box, shift, strict=True))
        if any(s.start < 0 or s.stop > side for s, side in zip(target, shape, strict=True)):
            return None
        placed[target] = labels[box]
    return placed


def _nearest(labels: Array, to_mask: Affine, shape: tuple[int, ...]) -> Array:
    from scipy.ndimage import affine_transform

    return affine_transform(labels, to_mask, output_shape=shape, order=0, mode="grid-constant")


def _geometry(volume: Volume) -> str:
    assert volume.affine is not None
    steps, origin = volume.affine[:3, :3].T.round(4) + 0, volume.affine[:3, 3].round(4) + 0
    return f"shape {volume.array.shape}, origin {origin.tolist()}, z, y, x steps {steps.tolist()}"
