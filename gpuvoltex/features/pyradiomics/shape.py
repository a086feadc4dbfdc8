"""The classes shape and shape2D."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.slabs import axis_first
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.ibsi.morphology import morphological_masks, of_axes, of_size
from gpuvoltex.features.matrices import Floats
from gpuvoltex.features.mesh import Mesh, Triangles
from gpuvoltex.features.pyradiomics.names import CLASSES


@dataclass(frozen=True)
class Shape(Family):
    of_class: str
    features: tuple[str, ...]
    first_axis: int
    """The stored axis that the batch has first."""
    reads_morphological_mask = True

    @property
    def needs_spacing(self) -> bool:
        return True

    def columns(self, depth: int) -> list[str]:
        return [f"{self.of_class}_{name}" for name in self.features]

    def compute(self, batch: Batch) -> Floats:
        is_flat = self.of_class == "shape2D"
        order = [0, 1, 2] if is_flat else np.argsort(axis_first(self.first_axis))
        meshes = [
            Mesh(mask.transpose(order), np.take(sizes, order), _triangles())
            for mask, sizes in morphological_masks(batch)
        ]
        depths = np.array([mesh.mask.any(axis=(1, 2)).sum() for mesh in meshes])
        batch.refuse(
            is_flat & (depths > 1),
            lambda n: f"shape2D is for one slice, and its region has {depths[n]}",
        )
        with np.errstate(all="ignore"):
            found = [
                of_axes(mesh, ddof=0) | (_in_a_plane if is_flat else _in_space)(mesh)
                for mesh in meshes
            ]
        return np.array(
            [[own[CLASSES[self.of_class][name]] for name in self.features] for own in found]
        )

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        return (
            f"the region is too small for {listed(np.compress(undefined, self.features).tolist())}"
        )


@cache
def _triangles() -> Triangles:
    """pyradiomics cuts the cubes' polygons otherwise than Lewiner, which moves areas by up to 1%.

    For each case, the file has the triangles that give the area and the volume which it reports.
    Nine digits are a triangle's corners, in half voxels.
    """
    cases = json.loads(Path(__file__).with_name("cubes.json").read_text())
    return Triangles.of(
        [[[int(digit) / 2 for digit in own] for own in case.split()] for case in cases]
    )


def _in_space(mesh: Mesh) -> dict[str, Any]:
    return of_size(mesh) | dict(
        zip(("diam_z", "diam_y", "diam_x"), mesh.diameters_in_planes(), strict=True)
    )


def _in_a_plane(mesh: Mesh) -> dict[str, Any]:
    """By marching squares, in which two pixels that only share a corner stay apart."""
    pixels, (_, height, width) = mesh.mask.any(axis=0).astype(int), mesh.spacing
    squares = pixels[:-1, :-1] + 2 * pixels[:-1, 1:] + 4 * pixels[1:, :-1] + 8 * pixels[1:, 1:]
    counts = np.bincount(squares.ravel(), minlength=16)
    convex, concave = counts[[1, 2, 4, 8, 6, 6, 9, 9]].sum(), counts[[7, 11, 13, 14]].sum()
    perimeter = (convex + concave) * math.hypot(height, width) / 2
    perimeter += counts[[3, 12]].sum() * width + counts[[5, 10]].sum() * height
    surface = (mesh.voxels + (concave - convex) / 8) * height * width
    sphericity = 2 * math.sqrt(math.pi * surface) / perimeter
    return {
        "diam": mesh.diameters_in_planes()[0],
        "surface": surface,
        "pixels": mesh.voxels * height * width,
        "perimeter": perimeter,
        "ratio": perimeter / surface,
        "sphericity": sphericity,
        "sph_dispr": 1 / sphericity,
    }
