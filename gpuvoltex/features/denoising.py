"""BM3D on the unit scale: our own, or that of the `bm3d` package."""

from dataclasses import dataclass

import numpy as np

from gpuvoltex.backends.packed import Volumes, by_shape
from gpuvoltex.backends.protocol import Backend, PerVolume
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.bm3d_profiles import BLOCK, PROFILES
from gpuvoltex.core.checks import choice

DENOISERS = ("native", "reference")
EFFORT = 64
"""Roughly how much dearer it is to denoise a pixel than to count its pairs."""

_SIGMA_LIMITS = 1e-9, 1e6
"""Beyond these, images of range 1 come out no different, and sigma squared leaves float32."""


@dataclass(frozen=True)
class Denoiser:
    engine: str
    profile: str

    def __post_init__(self) -> None:
        choice("denoiser", self.engine, DENOISERS)
        choice("profile", self.profile, PROFILES)

    def __call__(self, backend: Backend, volumes: Volumes, sigmas: PerVolume) -> Volumes:
        """Denoise each xy slice, with its volume's sigma."""
        sigmas = np.clip(sigmas, *_SIGMA_LIMITS)
        if self.engine == "native":
            return backend.denoise(volumes, sigmas, PROFILES[self.profile])
        each = (volume for _, run in by_shape(volumes) for volume in to_host(run))
        return backend.stack(list(map(_by_reference, each, sigmas)), np.float32)


def _by_reference(images: Array, sigma: float) -> Array:
    try:
        import bm3d
    except ImportError as error:
        raise ImportError(
            'denoiser="reference" needs the bm3d package, which is for non-commercial use only:'
            ' pip install ".[reference]" in the folder of gpuvoltex'
        ) from error
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1  # Its own threads make the result differ from run to run.
    _, height, width = images.shape
    # The package refuses images below one block, and crashes on exactly one.
    padding = [(0, max(2 * BLOCK - side, 0)) for side in (height, width)]
    denoised = [
        bm3d.bm3d(np.pad(image, padding, "symmetric"), sigma, profile)[:height, :width]
        for image in images
    ]
    return np.array(denoised, np.float32)
