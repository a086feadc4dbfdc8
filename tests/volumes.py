"""Seeded inputs."""

import numpy as np
from scipy import ndimage

DTYPES = ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">i2", ">f4", "g"]


def smooth(shape, seed=0, blur=1.2):
    """Whole numbers from 0 to 120, which every type holds."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), blur)
    return np.rint((field - field.min()) / (np.ptp(field) or 1) * 120)


def formula():
    z, y, x = np.indices((20, 24, 28))
    return (3 * x * x + 5 * y * z + 7 * z * z + x * y * z) // 16 % 256


def blob(shape, seed=0):
    """A concave mask that is never empty."""
    field = smooth(shape, seed + 1000, blur=2)
    return field >= np.median(field)


def random_case(seed, least=1, most=20):
    """A volume of any shape and type, and half of the time a mask."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(least, most + 1, 3))
    volume = smooth(shape, seed, rng.uniform(0, 2)).astype(DTYPES[seed % len(DTYPES)])
    return volume, blob(shape, seed) if rng.random() < 0.5 else None


def awkward_views(volume, folder):
    """The same values, lying in memory in every other way."""
    np.save(folder / "mapped.npy", volume)
    frozen = volume.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + volume.tobytes(), volume.dtype, offset=1)
    return {
        "sliced": np.repeat(volume, 2, axis=-1)[..., ::2],
        "reversed": volume[::-1, ::-1].copy()[::-1, ::-1],
        "fortran": np.asfortranarray(volume),
        "big-endian": volume.astype(volume.dtype.newbyteorder(">")),
        "read-only": frozen,
        "unaligned": unaligned.reshape(volume.shape),
        "mapped": np.load(folder / "mapped.npy", mmap_mode="r"),
    }


def three_textures(side=48, seed=0):
    """A volume, its true classes, and two strokes of paint in each. All are equally bright."""
    from gpuvoltex.datasets.textures import TEXTURES

    rng, parts = np.random.default_rng(seed), []
    for name in ("fourier_fine", "geometric_small_balls", "interpolated_clouds"):
        cubes = np.concatenate([TEXTURES[name](rng, side) for _ in range(2)], axis=1)
        parts.append(128 + 30 * (cubes - cubes.mean()) / cubes.std())
    volume = np.concatenate(parts, axis=2).clip(0, 255).astype(np.uint8)
    truth = np.broadcast_to(np.repeat(np.uint8([2, 5, 7]), side), volume.shape)
    paint, strokes = np.zeros_like(truth), np.s_[side // 3 :: side // 3, :, side // 2 :: side]
    paint[strokes] = truth[strokes]
    return volume, truth, paint


def away_from_borders(truth, voxels):
    size = 2 * voxels + 1
    return ndimage.minimum_filter(truth, size) == ndimage.maximum_filter(truth, size)
