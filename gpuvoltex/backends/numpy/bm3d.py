"""Two-stage BM3D, one image at a time so that its working memory stays in the cache."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bm3d_filtering import Filter
from gpuvoltex.backends.numpy.bm3d_matching import Matcher
from gpuvoltex.backends.numpy.jit import scratch
from gpuvoltex.backends.numpy.simd import LANES
from gpuvoltex.core.bm3d_profiles import Profile, mirrored


def denoise(
    images: NDArray[np.float32], sigmas: NDArray[np.float64], profile: Profile
) -> NDArray[np.float32]:
    _, height, width = images.shape
    rows, columns = mirrored(height), mirrored(width)
    pitch = -(-len(columns) // LANES) * LANES
    noisy, basic, final = scratch((3, len(rows), pitch))
    match = Matcher(len(rows), len(columns), profile)
    stage = Filter(len(rows), pitch, profile)
    denoised = np.empty_like(images)
    for image, sigma, out in zip(images, sigmas, denoised, strict=True):
        noisy[:height, :width] = image
        noisy[:height, width : len(columns)] = image[:, columns[width:]]
        noisy[height:] = noisy[rows[height:]]
        groups = match(noisy, len(columns))
        stage.basic(noisy, groups, sigma, basic)
        stage.final(noisy, basic, groups, sigma, final)
        out[:] = final[:height, :width]
    return denoised
