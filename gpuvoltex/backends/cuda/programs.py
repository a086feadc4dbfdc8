"""Every specialisation of the kernel files, with the tile sizes that their launches share."""

from functools import cache
from typing import Any

import numpy as np

from gpuvoltex.backends.cuda.launch import C_TYPES, WARP, Program
from gpuvoltex.core.bm3d_profiles import Profile

TALLY_CELLS = 9 * 1024 + 512
"""Nine matrices of 32 levels: three rounds for 26 offsets, and five blocks on a processor."""
MOST_TOGETHER = 32
LINE_LENGTH = 32
MATCHING_STRIP = 16
FILTERING_TILE = 8
ZONE_JUMP = 16
WINDOW_COUNTERS = 656
"""What a window of 32 levels needs. A warp's then take 41 kB of shared memory."""


@cache
def probe() -> Program:
    return Program("probe.cu", 32)


@cache
def levels(dtype: np.dtype[Any]) -> Program:
    # CuPy flushes float32's tiniest numbers to zero, so float32 values are compared as doubles.
    real = "float" if dtype.itemsize <= 2 else "double"
    return Program("levels.cu", 256, VOXEL=C_TYPES[dtype.name], REAL=real)


@cache
def cooccurrence(shared: bool) -> Program:
    cells = TALLY_CELLS if shared else 0
    return Program("cooccurrence.cu", 256, TALLY_CELLS=cells, MOST_TOGETHER=MOST_TOGETHER)


@cache
def haralick(dtype: np.dtype[Any]) -> Program:
    return Program("haralick.cu", 128, COUNT=C_TYPES[dtype.name])


@cache
def runs() -> Program:
    return Program("runs.cu", 256, TALLY_CELLS=TALLY_CELLS)


@cache
def neighbourhoods() -> Program:
    return Program("neighbourhoods.cu", 256, TALLY_CELLS=TALLY_CELLS)


@cache
def zones() -> Program:
    return Program("zones.cu", 256, JUMP=ZONE_JUMP)


@cache
def windows(shared: bool) -> Program:
    return Program("windows.cu", WARP, SHARED_COUNTERS=WINDOW_COUNTERS if shared else 0)


@cache
def gradient() -> Program:
    return Program("gradient.cu", 256, LINE_LENGTH=LINE_LENGTH)


@cache
def patterns() -> Program:
    return Program("patterns.cu", 256)


@cache
def matching(profile: Profile) -> Program:
    return Program(
        "bm3d_matching.cu",
        MATCHING_STRIP**2,
        STRIP=MATCHING_STRIP,
        STEP=profile.step,
        CANDIDATES=profile.candidates,
    )


@cache
def filtering(profile: Profile, wiener: bool) -> Program:
    return Program(
        "bm3d_filtering.cu",
        128,
        WIENER=wiener,
        TILE=FILTERING_TILE,
        STEP=profile.step,
        REACH=profile.reach,
        THRESHOLD=np.float32(profile.threshold),
        WIENER_NOISE=np.float32(profile.wiener_noise),
    )


@cache
def codes(dtype: np.dtype[Any]) -> Program:
    return Program("codes.cu", 256, VOXEL=C_TYPES[dtype.name])
