"""The volumes that the benchmarks run on: generated ones, and real ones if they are at hand."""

import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.regions.grids import LINEAR, Resampling
from gpuvoltex.regions.resampling import resampled
from gpuvoltex.regions.scans import Region, Scan

REAL = ("ct", "mr", "rock")


def data_folder() -> Path | None:
    folder = os.environ.get("GPUVOLTEX_TEST_DATA")
    return Path(folder) if folder else None


@dataclass(frozen=True)
class Input:
    kind: str = "smooth"
    """smooth, noise, constant, or one of `REAL`, which come in their own shape and type."""
    shape: tuple[int, int, int] = (64, 64, 64)
    dtype: str = "uint8"
    count: int = 1
    masked: bool = False
    levels: int = 32

    def __str__(self) -> str:
        words = [self.kind]
        if self.kind not in REAL:
            cube = len(set(self.shape)) == 1
            words += [f"{self.shape[0]}³" if cube else "×".join(map(str, self.shape)), self.dtype]
        words += [f"batch of {self.count:,}"] * (self.count > 1) + ["masked"] * self.masked
        return ", ".join(words + [f"{self.levels} levels"] * (self.levels != 32))

    def load(self) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """(count, z, y, x) values, and one mask for them all."""
        mask = None
        if self.kind in REAL:
            volume, mask = real(self.kind)
            volumes = volume[None]
        else:
            volumes = self._generated()
        if self.masked and mask is None:
            axes = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in volumes.shape[1:])]
            mask = axes[0] ** 2 + axes[1] ** 2 + axes[2] ** 2 < 0.8
        return volumes, mask if self.masked else None

    def _generated(self) -> NDArray[Any]:
        rng = np.random.default_rng(0)
        top = {"uint8": 255, "int16": 3000, "float32": 1, "float64": 1}[self.dtype]
        volumes = np.empty((self.count, *self.shape), self.dtype)
        for number, volume in enumerate(volumes):
            if number >= 16:  # Smoothing a thousand takes longer than any benchmark.
                volume[...] = np.roll(volumes[number % 16], number // 16, axis=2)
                continue
            field = rng.random(self.shape, np.float32)
            if self.kind == "smooth":
                field = ndimage.gaussian_filter(field, 2, mode="wrap")
            unit = (field - field.min()) / np.ptp(field)
            volume[...] = top * (0.5 if self.kind == "constant" else unit)
        return volumes


def unequal_sides(count: int, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """For each region, a width along each axis: 16 to 56 voxels in a volume of 64."""
    return np.random.default_rng(0).integers(
        np.ceil(np.divide(shape, 4)), np.multiply(shape, 7 / 8) + 1, (count, 3)
    )


def ellipsoid(shape: tuple[int, ...], widths: NDArray[np.int64]) -> NDArray[np.bool_]:
    z, y, x = np.ogrid[tuple(slice(0, side) for side in shape)]
    offsets = (axis - (side - 1) / 2 for axis, side in zip((z, y, x), shape, strict=True))
    return np.less_equal(sum((2 * o / w) ** 2 for o, w in zip(offsets, widths, strict=True)), 1)


def real(kind: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    folder = data_folder()
    assert folder is not None
    if kind == "ct":
        phantom = folder / "ibsi1_ct_phantom" / "nifti"
        volume = gv.read(phantom / "image" / "phantom.nii.gz", phantom / "mask" / "mask.nii.gz")
        return volume.array, np.asarray(volume.mask, bool)
    if kind == "mr":
        return gv.read(
            folder / "mri_contrast_native" / "T2W" / "patient03_study1.nii.gz"
        ).array, None
    import tifffile

    with (
        zipfile.ZipFile(folder / "rocks" / "ketton.zip") as archive,
        archive.open("ketton.tif") as file,
    ):
        return np.ascontiguousarray(tifffile.imread(file)[:128, :128, :128]), None


def resampled_volume(volume: gv.Volume, size: float, backend: str = "numpy") -> gv.Volume:
    """All of it, linearly, with no descriptor after it."""
    scan = Scan.checked(volume, "the volume")
    grid = Resampling((size,) * 3, LINEAR).grid_for(scan.shape, scan.spacing)
    assert grid
    stack = resampled([Region.whole(scan)], [grid], (0, 0, 0), backends.select(backend))
    return gv.Volume(stack.values[0], None, grid.spacing)
