"""Two-stage BM3D, one image at a time so that its working memory stays in the cache."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bm3d_filtering import Filtering, Image, filter_stage, filtering
from gpuvoltex.backends.numpy.bm3d_matching import Matching, match, matching
from gpuvoltex.backends.numpy.jit import frozen, loop, scratch
from gpuvoltex.backends.numpy.simd import LANES, advance, align_stack, pointer
from gpuvoltex.core.bm3d_profiles import Profile, mirrored


def denoise(
    images: NDArray[np.float32], sigmas: NDArray[np.float64], profile: Profile
) -> NDArray[np.float32]:
    rows, columns = map(mirrored, images.shape[1:])
    height, pitch = len(rows), -(-len(columns) // LANES) * LANES
    noise = np.stack(
        [profile.threshold * sigmas, profile.wiener_noise * sigmas**2], 1, dtype=np.float32
    )
    work = matching(height, len(columns), profile), filtering(height, pitch, profile)
    denoised = np.empty_like(images)
    _denoise(frozen(images), noise, rows, columns, *work, *scratch((3, height, pitch)), denoised)
    return denoised


@loop
def _denoise(
    images: NDArray[np.float32],
    noise: NDArray[np.float32],
    rows: NDArray[np.int32],
    columns: NDArray[np.int32],
    matches: Matching,
    filters: Filtering,
    noisy: Image,
    basic: Image,
    final: Image,
    denoised: NDArray[np.float32],
) -> None:
    align_stack()
    count, height, width = images.shape
    pitch = noisy.shape[1]
    for image in range(count):
        for y in range(len(rows)):
            source = advance(pointer(images), (image * height + rows[y]) * width)
            for x in range(len(columns)):
                pointer(noisy)[y * pitch + x] = source[pointer(columns)[x]]
        match(noisy, filters.step, matches)
        for stage in range(2):
            estimate = final if stage else basic
            filter_stage(
                stage == 1, noisy, basic, matches.groups, noise[image, stage], filters, estimate
            )
        for y in range(height):
            target = advance(pointer(denoised), (image * height + y) * width)
            for x in range(width):
                target[x] = pointer(final)[y * pitch + x]
