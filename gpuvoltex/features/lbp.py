"""Features of local binary patterns, taken slice by slice."""

from dataclasses import dataclass
from itertools import pairwise, product, starmap

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.backends.packed import Volumes
from gpuvoltex.core.arrays import Array, to_host
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.constants import MARGIN, PLANES
from gpuvoltex.core.stencils import ELBP_BINS, NON_UNIFORM
from gpuvoltex.features import denoising
from gpuvoltex.features.batch import Batch
from gpuvoltex.features.family import Family
from gpuvoltex.features.levels import Binning
from gpuvoltex.features.matrices import Floats
from gpuvoltex.features.segmented import is_segmented

_UNIFORM = range(NON_UNIFORM)
USUAL_NOISE = 18
_NOISE_SCALE = 255
"""`noise_sigma` is given as if the grey scale ran from 0 to this."""


def _slices(batch: Batch, planes: slice, axis: int) -> tuple[Volumes, Volumes | None]:
    """The slices across an axis on the unit scale, and their masks."""
    values, mask = batch.slices_in(planes, axis)
    return batch.backend.rescale(values, batch.low, batch.high), mask


def _shares(bins: NDArray[np.int64], coded: NDArray[np.int64]) -> Floats:
    """Each volume's bins as shares of their coded pixels, in one row; NaN where there is none."""
    with np.errstate(invalid="ignore"):
        return np.reshape(bins / coded[..., None], (len(bins), -1))


@dataclass(frozen=True)
class ExtendedPatterns(Family):
    """BM3DELBP: the extended local binary patterns of denoised slices."""

    radii: tuple[int, ...]
    axes: tuple[int, ...]
    joint: bool
    noise_sigma: float | None
    """None is `USUAL_NOISE`, or 0 for segmented data."""
    denoiser: denoising.Denoiser

    @property
    def margin(self) -> tuple[int, int, int]:
        return (max(MARGIN, *self.radii),) * 3

    @property
    def watched_binning(self) -> Binning:
        return Binning()

    def columns(self, depth: int) -> list[str]:
        if self.joint:
            bins = [f"ci{ci}_ni{ni}_rd{rd}" for ci, ni, rd in product((0, 1), _UNIFORM, _UNIFORM)]
        else:
            bins = ["ci0", "ci1", *(f"{part}{n}" for part, n in product(("ni", "rd"), _UNIFORM))]
        return [
            f"elbp_r{radius}_{PLANES[axis]}_{name}"
            for radius, axis, name in product(self.radii, self.axes, bins)
        ]

    def compute(self, batch: Batch) -> Floats:
        if self.noise_sigma is not None:
            return self._compute(batch, self.noise_sigma)
        sigmas = np.where(is_segmented(batch), 0, USUAL_NOISE)
        edges = [0, *(np.flatnonzero(np.diff(sigmas)) + 1).tolist(), len(batch)]
        runs = starmap(slice, pairwise(edges))
        return np.concatenate([self._compute(batch.only(run), sigmas[run.start]) for run in runs])

    def _compute(self, batch: Batch, noise_sigma: float) -> Floats:
        backend = batch.backend

        def count(job: tuple[int, slice]) -> list[Array]:
            axis, planes = job
            images, mask = _slices(batch, planes, axis)
            if noise_sigma and min(images.shape[2:]) > 2 * min(self.radii):
                sigmas = np.full(len(images), noise_sigma / _NOISE_SCALE)
                images = self.denoiser(backend, images, sigmas)
            return [backend.elbp(images, mask, radius) for radius in self.radii]

        effort = denoising.EFFORT if noise_sigma else 1
        jobs = [(axis, planes) for axis in self.axes for planes in batch.slabs(axis, effort=effort)]
        counts = np.zeros((len(batch), len(self.radii), len(self.axes), *ELBP_BINS), np.int64)
        # All the work is queued before the first result is waited for.
        for (axis, _), by_radius in zip(jobs, list(backend.map(count, jobs)), strict=True):
            counts[:, :, self.axes.index(axis)] += np.stack(list(map(to_host, by_radius)), axis=1)

        coded = counts.sum(axis=(3, 4, 5))
        if self.joint:
            return _shares(counts[..., :NON_UNIFORM, :NON_UNIFORM].reshape(*coded.shape, -1), coded)
        marginals = [
            counts.sum(axis=others)[..., :NON_UNIFORM] for others in ((4, 5), (3, 5), (3, 4))
        ]
        return _shares(np.concatenate(marginals, axis=-1), coded)

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        names = [
            f"{PLANES[axis]} at radius {radius}" for radius, axis in product(self.radii, self.axes)
        ]
        empty = np.compress(undefined.reshape(len(names), -1)[:, 0], names).tolist()
        return f"no region pixel is a radius away from the slices' edges in {listed(empty)}"


@dataclass(frozen=True)
class SlicePatterns(Family):
    """Plain LBP at radius 1, with a histogram for each xy slice."""

    margin = (2**31, 1, 1)  # Every slice has its columns, whether or not the region meets it.
    any_shapes = False

    def columns(self, depth: int) -> list[str]:
        return [f"lbp_z{z}_{code}" for z, code in product(range(depth), _UNIFORM)]

    def compute(self, batch: Batch) -> Floats:
        def count(planes: slice) -> Array:
            # The inner ring of radius 1 is the centre, so the radial difference is plain LBP.
            shape = -1, 1, *batch.shape[1:]
            images, mask = (a if a is None else a.reshape(shape) for a in _slices(batch, planes, 0))
            return batch.backend.elbp(images, mask, 1)

        counts = np.zeros((len(batch), batch.shape[0], ELBP_BINS[-1]), np.int64)
        slabs = batch.slabs()
        for planes, joint in zip(slabs, batch.backend.map(count, slabs), strict=True):
            counts[:, planes] = to_host(joint.sum(axis=(1, 2))).reshape(
                len(batch), -1, ELBP_BINS[-1]
            )
        return _shares(counts[..., :NON_UNIFORM], counts.sum(axis=-1))

    def explain(self, undefined: NDArray[np.bool_]) -> str:
        empty = np.flatnonzero(undefined[::NON_UNIFORM]).tolist()
        return f"no region pixel is away from the edges of slice {listed(empty)}"
