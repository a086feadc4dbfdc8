"""Generated scans for the examples, written below the current folder. None shows real anatomy.

python examples/stand_ins.py    # writes the hospital export that the tutorial uses
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas
from pydicom import Dataset, uid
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


def hospital_export() -> tuple[str, str]:
    """For each of 30 patients a CT series and an RTSTRUCT of its nodule; and their outcomes."""
    rows, (z, y, x) = [], np.ogrid[-16:16:2, -20:20, -20:20]
    for patient in (f"P{number:02}" for number in range(30)):
        grain, radius = _rng.uniform(0.8, 2), _rng.uniform(10, 14)
        nodule = 30 + 70 * _field((16, 40, 40), (grain / 2, grain, grain))
        is_necrotic = z**2 + (y + 3) ** 2 + (x - 3) ** 2 < (radius / 2) ** 2
        nodule[is_necrotic] = nodule[is_necrotic] / 8 - 40
        scan = np.where(z**2 + y**2 + x**2 < (radius + 2) ** 2, nodule, -850)
        _save_as_dicom(patient, (scan + 10 * _field(scan.shape, 0)).astype(np.int16), radius)
        outcome = "progressed" if grain + _rng.normal(0, 0.2) > 1.4 else "stable"
        rows.append({"patient_id": patient, "outcome": outcome, "age": _rng.integers(45, 85)})
    return str(_FOLDER / "export"), _manifest("outcomes.csv", rows)


def _save_as_dicom(patient: str, scan: Any, radius: float) -> None:
    folder, series, frame = _FOLDER / "export" / patient, uid.generate_uid(), uid.generate_uid()
    folder.mkdir(parents=True, exist_ok=True)

    def save(name: str, dataset: Dataset, **tags: Any) -> None:
        dataset.update({"PatientID": patient, "SOPInstanceUID": uid.generate_uid(), **tags})
        dataset.ensure_file_meta()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.save_as(folder / name, enforce_file_format=True)

    contours, angles = [], np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for z, pixels in zip(range(-16, 16, 2), scan, strict=True):
        image = _item(
            ImagePositionPatient=[-20, -20, z], ImageOrientationPatient=[1, 0, 0, 0, 1, 0]
        )
        image.set_pixel_data(pixels, "MONOCHROME2", 16)
        placed = {"SeriesInstanceUID": series, "FrameOfReferenceUID": frame, "PixelSpacing": [1, 1]}
        save(f"ct{z + 16}.dcm", image, SOPClassUID=uid.CTImageStorage, Modality="CT", **placed)
        if abs(z) < radius:
            reach = (radius**2 - z**2) ** 0.5
            points = np.column_stack(
                [reach * np.cos(angles), reach * np.sin(angles), 0 * angles + z]
            )
            contours.append(
                _item(
                    ContourGeometricType="CLOSED_PLANAR",
                    ContourData=points.round(2).ravel().tolist(),
                )
            )
    study = _item(RTReferencedSeriesSequence=[_item(SeriesInstanceUID=series)])
    structures = _item(
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[_item(ROINumber=1, ROIName="GTV-1")],
        ROIContourSequence=[_item(ReferencedROINumber=1, ContourSequence=contours)],
    )
    kind = {"SOPClassUID": uid.RTStructureSetStorage, "Modality": "RTSTRUCT"}
    save("rs.dcm", structures, SeriesInstanceUID=uid.generate_uid(), **kind)


def _item(**tags: Any) -> Dataset:
    dataset = Dataset()
    dataset.update(tags)
    return dataset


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


if __name__ == "__main__":
    print("Wrote {} and {}.".format(*hospital_export()))
