"""A seeded set of solid textures in four families, each under five kinds of distortion."""

import zlib
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from gpuvoltex.core.checks import choices, whole_number
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.datasets.dataset import Dataset
from gpuvoltex.datasets.textures import TEXTURES, Texture

FAMILIES = ("fourier", "geometric", "interpolated", "mixed")
DISTORTIONS = ("normal", "noisy", "smoothed", "subsampled", "rotated")


def make_textures(
    per_class: int = 10,
    *,
    side: int = 64,
    families: Sequence[str] = FAMILIES,
    distortions: Sequence[str] = DISTORTIONS,
    seed: int = 0,
) -> Dataset:
    """Generate uint8 cubes of six close classes in each family.

    Parameters
    ----------
    per_class : int, default 10
        Volumes of each class under each distortion. No two share their random numbers.
    side : int, default 64
        The cubes' side in voxels, at least 16.
    families : sequence of {"fourier", "geometric", "interpolated", "mixed"}, default all
        The ways in which textures are made.
    distortions : sequence of {"normal", "noisy", "smoothed", "subsampled", "rotated"}, default all
        What is then done to them; "normal" is nothing.
    seed : int, default 0
        The same seed gives the same volumes.

    Returns
    -------
    Dataset
        Its `volumes` are one array of shape (n, side, side, side).

    Examples
    --------
    >>> made = make_textures(2, side=16, families=["fourier"], distortions=["normal", "noisy"])
    >>> made.volumes.shape, len(set(made.labels))
    ((24, 16, 16, 16), 6)
    """
    families = choices("families", families, FAMILIES)
    kinds = choices("distortions", distortions, DISTORTIONS)
    side, seed = whole_number("side", side, 16, 512), whole_number("seed", seed, 0)
    names = [name for name in TEXTURES if name.partition("_")[0] in families]
    plan = list(product(names, kinds, range(whole_number("per_class", per_class))))

    def make(entry: tuple[str, str, int]) -> NDArray[np.uint8]:
        rng = np.random.default_rng([seed, zlib.crc32(repr(entry).encode())])
        return _distorted(TEXTURES[entry[0]], entry[1], rng, side)

    volumes = np.empty((len(plan), side, side, side), np.uint8)
    for slot, cube in zip(volumes, threaded_map(make, plan), strict=True):
        slot[...] = cube
    labels, distortion, _ = map(np.array, zip(*plan, strict=True))
    return Dataset(volumes, labels, {"distortion": distortion})


def _distorted(texture: Texture, distortion: str, rng: Generator, side: int) -> NDArray[np.uint8]:
    if distortion == "rotated":
        larger = int(side * 3**0.5) + 1
        turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        offset = (larger - 1) / 2 - turn @ np.full(3, (side - 1) / 2)
        cube = ndimage.affine_transform(texture(rng, larger), turn, offset, (side,) * 3, order=1)
    else:
        cube = texture(rng, side)
    cube = 128 + 40 * (cube - cube.mean()) / (cube.std() or 1)
    if distortion == "noisy":
        cube += rng.normal(0, rng.uniform(10, 30), cube.shape)
    elif distortion == "smoothed":
        cube = ndimage.gaussian_filter(cube, rng.uniform(0.8, 1.6))
    elif distortion == "subsampled":
        kept = (np.arange(side) + 0.5) // (factor := rng.uniform(1.5, 2.5)) * factor
        cube = cube[np.ix_(*[kept.astype(int)] * 3)]
    return np.rint(cube).clip(0, 255).astype(np.uint8)
