"""From the classes of a grid of patches to the class of each voxel."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex import backends
from gpuvoltex.core.boxes import Box, grown_box
from gpuvoltex.core.paging import release
from gpuvoltex.core.slabs import split
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.regions.grids import Grid
from gpuvoltex.regions.patches import Patching
from gpuvoltex.regions.resampling import linear_along
from gpuvoltex.regions.scans import Scan

NO_VOTE = -1
_SLAB = 2**18


def reaches(
    box: Box, labels: NDArray[Any], scan: Scan, grid: Grid | None, patching: Patching
) -> bool:
    """Whether this patch may have a vote in the region, whose labels are not resampled."""
    ends = np.array([(span.start, span.stop) for span in grown_box(box, patching.step, scan.shape)])
    if grid:
        ends = np.array([grid.to_source(pair, axis) for axis, pair in enumerate(ends)])
    near = tuple(slice(max(math.floor(first) - 1, 0), math.ceil(stop) + 1) for first, stop in ends)
    found = bool(labels[near].any())
    release(labels)
    return found


def spread_votes(
    votes: NDArray[np.intp],
    scan: Scan,
    grid: Grid | None,
    patching: Patching,
    shape: tuple[int, ...],
) -> Iterator[tuple[slice, NDArray[np.intp]]]:
    """The winners in each few planes of the unresampled scan, whose shape this is.

    The eight patches whose centres surround a voxel vote, each with its trilinear weight.
    """
    starts, size = patching.starts(scan.shape), patching.size_in(scan.shape)
    votes, places = votes.reshape([len(along) for along in starts]), []
    for axis, side in enumerate(shape):
        centres = np.add(starts[axis], (size[axis] - 1) / 2)
        centres = centres if grid is None else grid.to_source(centres, axis)
        places.append(np.interp(np.arange(side), centres, np.arange(len(centres))))

    cpu = backends.select("numpy")

    def winners(planes: slice) -> tuple[slice, NDArray[np.intp]]:
        along_z = places[0][planes]
        first = math.floor(along_z[0])
        near = votes[first : math.ceil(along_z[-1]) + 1]
        best = np.zeros((len(along_z), *shape[1:]))
        found = np.full(best.shape, NO_VOTE)
        for vote in np.unique(near[near != NO_VOTE]):
            weights = (near == vote)[None].astype(float)
            for axis, own in (2, places[2]), (1, places[1]), (0, along_z - first):
                weights = linear_along(cpu, weights, axis, np.array([len(own)]), own)
            weight = weights[0]
            found[weight > best] = vote
            np.maximum(best, weight, out=best)
        return planes, found

    return threaded_map(winners, split(slice(0, shape[0]), _SLAB // math.prod(shape[1:])))
