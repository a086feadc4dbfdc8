"""Generated scans for the examples, written below the current folder. None shows real anatomy."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas
from scipy import ndimage

import gpuvoltex as gv

_FOLDER = Path("generated")
_rng = np.random.default_rng(0)


def _field(shape: tuple[int, ...], grain: Any) -> Any:
    field = ndimage.gaussian_filter(_rng.normal(size=shape), grain, mode="wrap")
    return field / field.std()


def _saved(name: str, array: Any, spacing: Any = None) -> str:
    gv.write(_FOLDER / name, array, gv.Volume(array, spacing=spacing))
    return name


def _manifest(name: str, rows: list[dict[str, Any]]) -> str:
    pandas.DataFrame(rows).to_csv(_FOLDER / name, index=False)
    return str(_FOLDER / name)


def ct_cohort() -> str:
    """Fine and coarse nodules in lung, from scanners of three slice thicknesses."""
    rows = []
    for subject in range(24):
        label, spacing = ("fine", "coarse")[subject % 2], (1 + subject % 3 / 2, 0.8, 0.8)
        shape = tuple(int(40 / size) for size in spacing)
        z, y, x = np.ogrid[tuple(slice(-20, 20, side * 1j) for side in shape)]
        mask = z**2 + y**2 + x**2 < _rng.uniform(10, 16) ** 2
        grain = _rng.normal(1.3 if label == "fine" else 1.8, 0.15) / np.array(spacing)
        scan = np.where(mask, 30 + 90 * _field(shape, grain), -850) + 15 * _field(shape, 0)
        path = _saved(f"ct{subject}.nii.gz", scan.astype(np.int16), spacing)
        outline = _saved(f"roi{subject}.nii.gz", mask, spacing)
        rows.append({"path": path, "mask": outline, "label": label, "subject": subject})
    return _manifest("ct.csv", rows)


def mr_cohort() -> str:
    """Three tissues, each with its own brightness in each contrast, under an unknown gain."""
    contrasts = {"T1W": (20, 60, 90), "T2W": (100, 55, 40), "FLAIR": (10, 75, 60)}
    rows, shape = [], (32, 64, 64)
    for subject in range(9):
        tissue = np.digitize(_field(shape, (1, 3, 3)), (-0.8, 0.3))
        for label, brightness in contrasts.items():
            clean = ndimage.gaussian_filter(np.array(brightness, float)[tissue], 0.6)
            scan = _rng.uniform(3, 9) * abs(clean + 3 * _field(shape, 0))
            path = _saved(f"{label}{subject}.nii.gz", scan.astype(np.uint16), (3, 1, 1))
            rows.append({"path": path, "label": label, "subject": subject})
    return _manifest("mr.csv", rows)


def rocks() -> list[str]:
    """Pores between fine grains, and between coarse ones."""
    pores = {"sandstone": _field((64, 128, 128), 2.5), "limestone": _field((64, 128, 128), 4)}
    saved = (_saved(f"{name}.tif", np.uint8(255) * (field < 0.8)) for name, field in pores.items())
    return [str(_FOLDER / name) for name in saved]
