"""Each voxel's distance from the edge of its region, in steps through faces."""

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.numpy.bordered import Bordered, Integers
from gpuvoltex.backends.numpy.jit import loop
from gpuvoltex.backends.numpy.simd import LANES, advance, load, minimum, pointer, store
from gpuvoltex.core.directions import Offset, face_steps

DEEPEST = 2**14


def depths_in(mask: Bordered, directions: tuple[Offset, ...]) -> NDArray[np.int16]:
    """In the layout of a mask of 0 and 1."""
    depths = mask.voxels * np.int16(DEEPEST)
    _spread(depths, mask.spans, mask.strides(face_steps(directions)))
    return depths


@loop
def _spread(depths: NDArray[np.int16], spans: Integers, strides: Integers) -> None:
    for volume in range(len(spans)):
        here, size = advance(pointer(depths), spans[volume, 0]), spans[volume, 1] - spans[volume, 0]
        for stride in strides[volume]:
            if stride == 1:
                before = after = 0
                for ahead in range(size):
                    here[ahead] = before = min(here[ahead], before + 1)
                    here[size - 1 - ahead] = after = min(here[size - 1 - ahead], after + 1)
                continue
            for at in range(0, size, LANES):
                store(here, at, minimum(load(here, at), load(here, at - stride) + 1))
            for at in range(size - LANES, -LANES, -LANES):
                store(here, at, minimum(load(here, at), load(here, at + stride) + 1))
