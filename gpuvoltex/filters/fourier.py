"""The filters that go by way of the Fourier transform, one volume at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuvoltex.backends.packed import Volumes, each_volume, layout_of
from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.boxes import Box, as_slices, whole_boxes
from gpuvoltex.core.checks import real_number, whole_number
from gpuvoltex.core.constants import PERIODIC
from gpuvoltex.core.slabs import split
from gpuvoltex.filters.base import Filter, in_a_name
from gpuvoltex.filters.separable import LoG
from gpuvoltex.filters.source import Frame, Source

_PADDING = 32
"""Voxels that keep a boundary other than the periodic one from wrapping around."""
_SHARE_OF_A_BATCH = 16
"""So much of a spectrum at a time stays in a CPU's cache."""


@dataclass(frozen=True, repr=False)
class Gabor(Filter):
    """The magnitude of the response to a wave under a Gaussian, within each slice.

    Parameters
    ----------
    sigma, wavelength : float
        The Gaussian's standard deviation along the wave, and the wave's length, in millimetres.
    gamma : float, default 1
        How many times narrower the Gaussian is across the wave.
    theta : float, default 0
        The wave's direction, in degrees from x towards y.
    theta_step : float, optional
        Average over directions that lie so many degrees apart, for rotation invariance.
    orthogonal_planes : bool, default False
        Average over the axial, coronal and sagittal planes too.
    boundary, dimensions : optional
        As for every `Filter`.
    """

    sigma: float
    wavelength: float
    gamma: float = 1
    theta: float = 0
    theta_step: float | None = None
    orthogonal_planes: bool = False

    _needs_spacing = True

    @property
    def names(self) -> list[str]:
        """One, such as "gabor_5mm_2mm" or "gabor_5mm_2mm_gamma1p5_invariant"."""
        parts = [f"gabor_{in_a_name(self.sigma)}mm_{in_a_name(self.wavelength)}mm"]
        parts += [f"gamma{in_a_name(self.gamma)}"] * (self.gamma != 1)
        parts += (
            ["invariant"] if self.theta_step else [f"{in_a_name(self.theta)}deg"] * bool(self.theta)
        )
        return ["_".join(parts + ["planes"] * self.orthogonal_planes)]

    def _check(self) -> None:
        self._set(**{n: real_number(n, getattr(self, n)) for n in ("sigma", "wavelength", "gamma")})
        self._set(theta=real_number("theta", float(self.theta) % 360, zero=True))
        if self.theta_step is not None and real_number("theta_step", self.theta_step) < 1:
            raise ValueError(f"theta_step is in degrees, and at least 1, not {self.theta_step}")
        self._set(
            orthogonal_planes=bool(self.orthogonal_planes),
            dimensions=3 if self.orthogonal_planes else 2,
        )

    def _reach_along(self, spacing: float) -> int:
        return round(4 * self.sigma / spacing / min(self.gamma, 1))

    def _responses(self, source: Source) -> Iterator[Volumes]:
        source, frame, totals = self._around(source), source.frame, [0] * len(source.boxes)
        across = range(3) if self.orthogonal_planes else [frame.slice_axis]
        angles = np.radians(self.theta + np.arange(0, 180, self.theta_step or 180))
        for plane in (frame._replace(slice_axis=axis) for axis in across):
            reach = [
                own * (axis != plane.slice_axis) for axis, own in enumerate(self._reach(frame))
            ]
            kernels = [self._kernel(plane, reach, angle) for angle in angles]
            for n, volume in enumerate(each_volume(source.padded(reach, self._boundary))):
                totals[n] += _magnitudes(source.backend, volume, kernels, plane.axes(2))
        yield source.backend.stack(
            [total / (len(across) * len(angles)) for total in totals], np.float32
        )

    def _kernel(self, plane: Frame, reach: Sequence[int], angle: float) -> Array:
        places = np.ix_(
            *(
                np.arange(-own, own + 1) * size
                for own, size in zip(reach, plane.spacing, strict=True)
            )
        )
        x, y = (places[axis] for axis in plane.axes(2))
        along = x * math.cos(angle) + y * math.sin(angle)
        across = y * math.cos(angle) - x * math.sin(angle)
        envelope = -(along**2 + (self.gamma * across) ** 2) / (2 * self.sigma**2)
        return np.exp(envelope + 2j * math.pi * along / self.wavelength).astype(np.complex64)


def _magnitudes(
    backend: Backend, padded: Array, kernels: Sequence[Array], axes: Sequence[int]
) -> Array:
    """Summed over the kernels, where they lie wholly within the volume."""
    from scipy.fft import next_fast_len

    xp, fft, sides = backend.xp, backend.fft, [next_fast_len(padded.shape[a]) for a in axes[::-1]]
    order = [*{0, 1, 2} - set(axes), *axes[::-1]]
    slices = padded.transpose(order)
    _, rows, columns = np.subtract(kernels[0].transpose(order).shape, 1).tolist()
    _, height, width = slices.shape
    spectra = [fft.fftn(xp.asarray(kernel.transpose(order)), sides, (1, 2)) for kernel in kernels]
    sums = xp.zeros((len(slices), height - rows, width - columns), np.float32)
    at_a_time = backend.batch_voxels // _SHARE_OF_A_BATCH // math.prod(sides)
    for some in split(slice(0, len(slices)), at_a_time):
        spectrum = fft.fftn(slices[some], sides, (1, 2))
        for own in spectra:
            kept_rows = fft.ifft(spectrum * own, None, 1)[:, rows:height]
            sums[some] += abs(fft.ifft(kept_rows)[..., columns:width])
    return sums.transpose(np.argsort(order).tolist())


@dataclass(frozen=True, repr=False)
class _OfTheSpectrum(Filter):
    """Its kernel has no end, so it transforms the whole scan."""

    _works_on_whole_scans = True

    def _gain(
        self, xp: Any, places: Sequence[Array], sides: Sequence[int], sizes: Sequence[float]
    ) -> Array:
        """The real factor for these places of a spectrum. Each sequence begins with x."""
        raise NotImplementedError

    @property
    def _derivatives(self) -> int:
        """Each multiplies the whole spectrum by -i too."""
        return 0

    def _reach_along(self, spacing: float) -> int:
        return 0 if self._boundary == PERIODIC else _PADDING

    def _padded(self, whole: Source) -> Volumes:
        """Where there is padding, its far end goes on to a length that transforms quickly."""
        from scipy.fft import next_fast_len

        reach, boxes = np.array(self._reach(whole.frame)), whole.boxes.copy()
        sides = whole.sides + 2 * reach
        boxes[..., 1] += (np.vectorize(next_fast_len)(sides, True) - sides) * (reach > 0)
        return replace(whole, boxes=boxes).padded(reach.tolist(), self._boundary)

    def _responses(self, source: Source) -> Iterator[Volumes]:
        frame = source.frame
        source = source.around(self._margin(frame), self._boundary)
        padded = self._padded(source.widened(self._margin(frame), self._boundary))
        boxes = as_slices(source.boxes + np.reshape(self._reach(frame), (3, 1)))
        responses = [
            self._response(source.backend, frame, volume, box)
            for volume, box in zip(each_volume(padded), boxes, strict=True)
        ]
        yield responses[0][None] if len(boxes) == 1 else source.backend.stack(responses, np.float32)

    def _response(self, backend: Backend, frame: Frame, volume: Array, box: Box) -> Array:
        xp, axes = backend.xp, frame.axes(self.dimensions)
        sides, sizes = [volume.shape[a] for a in axes], [frame.spacing[a] for a in axes]
        spectrum = backend.fft.rfftn(volume, None, axes[::-1])
        places = [xp.arange(spectrum.shape[a]).reshape(-1, *[1] * (2 - a)) for a in axes]
        plane = math.prod(map(len, places[:-1]))
        for some in split(slice(0, sides[-1]), backend.batch_voxels // _SHARE_OF_A_BATCH // plane):
            own = list(zip([*places[:-1], places[-1][some]], sides, strict=True))
            # Keeping the real part of the result is the same as making the gains Hermitian.
            ahead, behind = (
                self._gain(xp, [sign * place % side for place, side in own], sides, sizes)
                for sign in (1, -1)
            )
            gains = ahead - behind if self._derivatives % 2 else ahead + behind
            spectrum[_along(axes[-1], some)] *= gains * np.complex64((-1j) ** self._derivatives / 2)
        # Each axis is cut to the box once it is back, which leaves little for the later ones.
        for axis in axes[:0:-1]:
            spectrum = backend.fft.ifft(spectrum, None, axis)[_along(axis, box[axis])]
        rest = tuple(slice(None) if axis in axes[1:] else span for axis, span in enumerate(box))
        return xp.ascontiguousarray(backend.fft.irfft(spectrum, sides[0], axes[0])[rest])


def _along(axis: int, span: slice) -> Box:
    return (*[slice(None)] * axis, span)


@dataclass(frozen=True, repr=False)
class Simoncelli(_OfTheSpectrum):
    """Simoncelli's wavelet, which passes one band of frequencies alike in all directions.

    Parameters
    ----------
    level : int, default 1
        The band is centred on a wavelength of 2 ** (level + 1) voxels.
    boundary, dimensions : optional
        As for every `Filter`. IBSI's reference values have the periodic boundary.
    """

    level: int = 1

    @property
    def names(self) -> list[str]:
        """One, such as "simoncelli_1"."""
        return [f"simoncelli_{self.level}"]

    def _check(self) -> None:
        self._set(level=whole_number("level", self.level, most=10))

    def _gain(
        self, xp: Any, places: Sequence[Array], sides: Sequence[int], sizes: Sequence[float]
    ) -> Array:
        """IBSI's reference spreads the frequencies from -π to π, both included."""
        steps = (
            (own + side // 2) % side / max(side - 1, 1) - 0.5 * (side > 1)
            for own, side in zip(places, sides, strict=True)
        )
        squares = sum((step * 2 ** (self.level + 1)).astype(np.float32) ** 2 for step in steps)
        # NumPy's log is vectorised for AVX2, and its log2 only for AVX-512.
        return xp.cos(np.float32(math.pi / math.log(16)) * xp.log(xp.clip(squares, 1 / 4, 4)))


@dataclass(frozen=True, repr=False)
class Riesz(_OfTheSpectrum):
    """A Riesz transform, which turns a `LoG` or a `Simoncelli` band into a directed derivative.

    Parameters
    ----------
    order : sequence of int
        The derivative's order along x, y and z. With two, each slice is filtered alone.
    sigma : float, optional
        That of the `LoG`, in millimetres. Without it, the band is Simoncelli's.
    level : int, default 1
        That of the `Simoncelli` band.
    boundary, dimensions : optional
        As for every `Filter`.
    """

    order: Sequence[int]
    sigma: float | None = None
    level: int = 1

    @property
    def names(self) -> list[str]:
        """One, such as "riesz_020_log_3mm" or "riesz_100_simoncelli_1"."""
        return [f"riesz_{''.join(map(str, self.order))}_{self._band.names[0]}"]

    @property
    def _band(self) -> LoG | Simoncelli:
        band = Simoncelli(self.level) if self.sigma is None else LoG(self.sigma)
        return replace(band, boundary=self.boundary, dimensions=self.dimensions)

    @property
    def _needs_spacing(self) -> bool:  # type: ignore[override]
        return self._band._needs_spacing

    @property
    def _derivatives(self) -> int:
        return sum(self.order)

    def _check(self) -> None:
        if np.shape(self.order) not in ((2,), (3,)) or not any(self.order):
            raise ValueError(
                f"order must be such as (1, 0, 0), along x, y and z, not {self.order!r}"
            )
        self._set(
            order=tuple(whole_number("each of order", n, 0, 9) for n in self.order),
            dimensions=len(self.order),
        )
        _ = self._band

    def _padded(self, whole: Source) -> Volumes:
        padded = super()._padded(whole)
        if self.sigma is None:
            return padded
        boxes = whole_boxes(layout_of(padded).shapes)
        return next(self._band._responses(replace(whole, values=padded, boxes=boxes)))

    def _gain(
        self, xp: Any, places: Sequence[Array], sides: Sequence[int], sizes: Sequence[float]
    ) -> Array:
        own = zip(places, sides, sizes, strict=True)
        waves = [
            (((n + side // 2) % side - side // 2) / side * min(sizes) / size).astype(np.float32)
            for n, side, size in own
        ]
        length = xp.sqrt(xp.maximum(sum(wave**2 for wave in waves), np.float32(1e-30)))
        orderings = math.factorial(self._derivatives) / math.prod(map(math.factorial, self.order))
        band, gain = self._band, np.float32(math.sqrt(orderings))
        if isinstance(band, Simoncelli):
            gain = gain * band._gain(xp, places, sides, sizes)
        powers = ((wave / length) ** n for wave, n in zip(waves, self.order, strict=True) if n)
        return math.prod(powers, start=gain)
