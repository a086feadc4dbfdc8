"""The same jobs done by other tools, each given the input in the form that it likes best."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import gpuvoltex as gv
from gpuvoltex.core.threads import threaded_map

Array = NDArray[Any]
Denoiser = Callable[[Array, float], Array]

MODULES = {
    "SciPy": ["scipy"],
    "scikit-image": ["skimage"],
    "mahotas": ["mahotas"],
    "NumPy + scikit-learn": ["sklearn"],
    "NumPy codes + scikit-learn": ["sklearn"],
    "pictologics": ["pictologics"],
    "flash-radiomics": ["flash_radiomics"],
    "SimpleITK": ["SimpleITK"],
    "vapoursynth-bm3dcpu": ["vapoursynth"],
    "pictologics + mahotas": ["pictologics", "mahotas"],
    "fastest parts": ["vapoursynth", "skimage", "pictologics", "mahotas"],
    "bm3d + SciPy + mahotas": ["bm3d", "skimage", "mahotas"],
}


def missing(peer: str) -> list[str]:
    return [module for module in MODULES[peer] if importlib.util.find_spec(module) is None]


def from_one(volume: Array, mask: Array | None, levels: int, **scale: Any) -> Array:
    """Levels from 1, and 0 outside the mask."""
    quantized = gv.quantize(volume, levels, mask=mask, backend="numpy", **scale) + 1
    return quantized.astype(np.uint8 if levels < 256 else np.uint16)


def share_threads_with_numba() -> None:
    import numba

    numba.set_num_threads(min(gv.get_num_threads(), numba.config.NUMBA_NUM_THREADS))


def pictologics_matrices(levels_from_one: Array, mask: Array, levels: int) -> Array:
    from pictologics.features.texture import calculate_all_texture_matrices

    share_threads_with_numba()
    others = {f"calc_{name}": False for name in ("glrlm", "ngtdm", "ngldm", "glszm", "gldzm")}
    found = [
        calculate_all_texture_matrices(levels_from_one, mask, levels, glcm_distance=d, **others)
        for d in (1, 2)
    ]
    return np.array([matrices["glcm"] for matrices in found])


def mahotas_matrices(levels_from_one: Array, _mask: Array, levels: int) -> Array:
    from mahotas.features.texture import cooccurence

    matrices = np.zeros((2, 13, levels + 1, levels + 1), np.int32)
    for distance, direction in np.ndindex(2, 13):
        cooccurence(levels_from_one, direction, matrices[distance, direction], False, distance + 1)
    return matrices[..., 1:, 1:]


def mahotas_measures(matrices: Array) -> Array:
    """(2 distances, 13 measures): it has no `mcc`, and numbers levels from 0."""
    from mahotas.features.texture import haralick_features

    symmetric = matrices + matrices.swapaxes(-1, -2)
    paired = ([matrix for matrix in stack if matrix.any()] for stack in symmetric)
    return np.array(
        [haralick_features(s, use_x_minus_y_variance=True).mean(axis=0) for s in paired]
    )


def scipy_gradient(volume: Array) -> list[Array]:
    """The three components, by SciPy's own lighter Sobel filter, and no angles."""
    smooth = ndimage.gaussian_filter(volume, 2, output=np.float32, mode="nearest", radius=2)
    return [ndimage.sobel(smooth, axis, mode="nearest") for axis in range(3)]


def skimage_codes(images: Array) -> Array:
    from skimage.feature import local_binary_pattern

    return np.array([local_binary_pattern(image, 8, 1, "uniform") for image in images])


def numpy_bits(volume: Array) -> Array:
    """(interior voxels, 26): whether each neighbour is at least the voxel."""
    cubes = np.lib.stride_tricks.sliding_window_view(volume, (3, 3, 3))
    steps = (step for step in np.ndindex(3, 3, 3) if step != (1, 1, 1))
    return np.array([(cubes[..., *step] >= cubes[..., 1, 1, 1]).ravel() for step in steps]).T


def numpy_coded_bits(volume: Array) -> Array:
    """The same by way of the 26-bit codes, as the paper goes."""
    codes = np.zeros(np.subtract(volume.shape, 2).prod(), np.uint32)
    for bit, column in enumerate(numpy_bits(volume).T):
        codes |= column.astype(np.uint32) << bit
    return (codes[:, None] >> np.arange(26, dtype=np.uint32) & 1).astype(np.float32)


def sklearn_tree(volumes: Sequence[Array]) -> Any:
    """Each volume is a class."""
    from sklearn.tree import DecisionTreeClassifier

    bits = [numpy_bits(volume) for volume in volumes]
    labels = np.repeat(np.arange(len(bits)), list(map(len, bits)))
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=256, random_state=0)
    return tree.fit(np.concatenate(bits), labels)


def sklearn_leaf_shares(
    tree: Any, volume: Array, bits: Callable[[Array], Array] = numpy_bits
) -> Array:
    counts = np.bincount(tree.apply(bits(volume)), minlength=tree.tree_.node_count)
    return counts[tree.tree_.children_left < 0] / counts.sum()


def planes_of(volume: Array) -> list[Array]:
    return [np.moveaxis(volume, axis, 0) for axis in range(3)]


def vapoursynth_bm3d(images: Array, sigma: float) -> Array:
    """Of images from 0 to 255, with the settings at which it comes closest to the bm3d package."""
    import vapoursynth

    core = vapoursynth.core
    core.num_threads = gv.get_num_threads()
    count, height, width = images.shape
    unit = np.asarray(images / 255, np.float32)
    blank = core.std.BlankClip(width=width, height=height, format=vapoursynth.GRAYS, length=count)

    def filled(n: int, f: Any) -> Any:
        frame = f.copy()
        np.asarray(frame[0])[:] = unit[n]
        return frame

    clip = core.std.ModifyFrame(blank, blank, filled)
    settings = {"sigma": 1.3 * sigma, "block_step": 3, "bm_range": 19}
    final = core.bm3dcpu.BM3D(clip, ref=core.bm3dcpu.BM3D(clip, **settings), **settings)
    frames = threaded_map(lambda n: np.array(final.get_frame(n)[0]), range(count))
    return np.array(list(frames)) * 255


def package_bm3d(images: Array, sigma: float) -> Array:
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = gv.get_num_threads()
    return np.array([bm3d.bm3d(image / 255, sigma / 255, profile) for image in images]) * 255


def fused(
    volume: Array, mask: Array | None, denoise: Denoiser, matrices: Callable[..., Array]
) -> Array:
    """The work of the fused descriptor, with plain LBP at one radius for its lighter stand-in.

    Returns the measures of the intensity matrices.
    """
    if mask is not None:
        (box,) = ndimage.find_objects(mask.view(np.uint8))
        box = tuple(slice(max(span.start - 8, 0), span.stop + 8) for span in box)
        volume, mask = volume[box], mask[box]
    inside = np.ones(volume.shape, np.uint8) if mask is None else mask.view(np.uint8)
    scaled = (volume - np.float32(volume.min())) * np.float32(
        255 / max(float(np.ptp(volume)), 1e-30)
    )
    for images in planes_of(scaled):
        np.bincount(skimage_codes(denoise(images, 18)).astype(np.uint8).ravel())
    gz, gy, gx = scipy_gradient(scaled)
    in_plane = np.hypot(gx, gy)
    for field in (np.hypot(in_plane, gz), np.arctan2(gy, gx), np.arctan2(gz, in_plane)):
        matrices(from_one(field, mask, 32), inside, 32)
    return mahotas_measures(matrices(from_one(volume, mask, 32), inside, 32))
