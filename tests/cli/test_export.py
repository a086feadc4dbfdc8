"""A hospital's export, through `extract`, `scan` and `check`."""

import base64
import io
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from pydicom import uid

import gpuvoltex as gv
from gpuvoltex.io.dicom import headers
from tests.io import writers
from tests.volumes import smooth

BOX = range(1, 5), range(2, 9), range(3, 11)
MASK = np.zeros((6, 12, 14), np.uint8)
MASK[np.ix_(*BOX)] = 1
ARRAYS = [smooth(MASK.shape, seed).astype(np.int16) for seed in range(4)]
EXPECTED = gv.GLCM3D().transform([gv.Volume(array, MASK) for array in ARRAYS])
HOSTILE = "=1+<b>"


def write_export(root, layout):
    """Four patients with a CT and its mask. Each also has a series with none, and a report."""
    for n, array in enumerate(ARRAYS):
        folder = root if layout == "flat" else root / f"p{n}"
        ct = folder if layout in ("flat", "by patient") else folder / "ct"
        own = {"PatientID": f"00{n}", "PatientName": "Doe^Jane", "PatientBirthDate": "19500607"}
        named = own | {
            "SeriesInstanceUID": f"1.2.{n}",
            "SeriesDescription": HOSTILE,
            "FrameOfReferenceUID": f"1.9.{n}",
        }
        writers.series(ct, array, lambda z, tags=named: tags, f"a{n}_")
        writers.series(
            ct if ct == folder else folder / "mr",
            array + 1,
            lambda z, n=n, own=own: own | {"SeriesInstanceUID": f"1.3.{n}"},
            f"b{n}_",
        )
        writers.dicom(
            folder / f"report{n}",
            None,
            SOPClassUID=uid.BasicTextSRStorage,
            Modality="SR",
            SeriesInstanceUID=f"1.4.{n}",
            **own,
        )
        if n % 2:
            writers.segmentation(folder / f"c{n}", {"GTV<i>": MASK}, f"1.2.{n}", **own)
        else:
            writers.rtstruct(
                folder / f"c{n}",
                {"GTV<i>": writers.box_contours(*BOX)},
                f"1.2.{n}",
                f"1.9.{n}",
                **own,
            )
        for file in sorted(ct.glob("a*"))[3:] if layout == "split" else ():
            (folder / file.name).mkdir()
            file.rename(folder / file.name / "IM")
    return root


@pytest.fixture
def flat(tmp_path):
    return write_export(tmp_path / "export", "flat")


def read(path):
    return pandas.read_csv(path, dtype={"patient_id": str}, float_precision="round_trip")


@pytest.mark.parametrize("layout", ["flat", "by patient", "by series", "split"])
def test_an_export_gives_the_same_table_with_and_without_a_manifest(run, tmp_path, layout):
    export = write_export(tmp_path / "export", layout)
    done = run("extract", export, "-d", "glcm", "--mask-label", "gtv*", "-o", tmp_path / "a.csv")
    assert done.status == 0
    assert "left out (4 in all), as no RTSTRUCT or SEG refers to the series" in done.err
    table = read(tmp_path / "a.csv")
    assert_array_equal(table.filter(like="glcm_"), EXPECTED)
    shown = ["patient_id", "modality", "series_description", "series_uid", "unit", "mask_name"]
    assert table.loc[1, shown].tolist() == ["001", "CT", f"'{HOSTILE}", "1.2.1", "HU", "GTV<i>"]

    manifest = tmp_path / "lists" / "cohort.csv"
    assert run("scan", export, "-o", manifest).status == 0
    skipped = read(manifest.with_suffix(".skipped.csv"))["why_skipped"].value_counts().to_dict()
    assert skipped == {"it is not an image": 4, "no RTSTRUCT or SEG refers to the series": 4}
    assert read(manifest)["structures"].tolist() == ["GTV<i>"] * 4
    assert run("extract", manifest, "-d", "glcm", "-o", tmp_path / "b.csv").status == 0
    again = read(tmp_path / "b.csv")
    assert again[shown].equals(table[shown])
    assert_array_equal(again.filter(like="glcm_"), EXPECTED)
    assert not any(re.search("Doe|19500607", file.read_text()) for file in tmp_path.rglob("*.csv"))


def test_an_edited_manifest_is_not_replaced(run, flat, tmp_path):
    manifest = tmp_path / "cohort.csv"
    assert [run("scan", flat, "-o", manifest).status for _ in range(2)] == [0, 0]
    manifest.write_text(edited := manifest.read_text().replace("001", "one"))
    assert "--overwrite" in run("scan", flat, "-o", manifest).err
    assert manifest.read_text() == edited


def test_with_no_masks_every_series_gets_a_row_and_only_a_changed_one_is_read_again(
    run, flat, tmp_path
):
    for mask in flat.glob("c*"):
        mask.unlink()
    command = "extract", flat, "-d", "glcm", "-o", tmp_path / "a.csv"
    assert "8 rows, 0 failed" in run(*command).err
    (flat / "a1_2").touch()
    assert "7 inputs already done" in run(*command).err


@pytest.mark.parametrize(
    ("name", "kept"),
    [("a1_2", -30), ("a1_2", -len(MASK[0].tobytes()) * 2 - 90), ("c1", -30), ("c2", -30)],
)
def test_a_damaged_file_is_a_failed_row_and_the_rest_goes_on(run, flat, name, kept):
    (flat / name).write_bytes((flat / name).read_bytes()[:kept])
    done = run("extract", flat, "-d", "glcm")
    statuses = read(io.StringIO(done.out))["extraction_status"]
    assert done.status == 1
    assert (statuses == "ok").sum() == 3
    assert any(name in status for status in statuses)


def test_a_file_too_damaged_to_tell_its_series_gets_a_row_of_its_own(run, flat):
    (flat / "stump.dcm").write_bytes((flat / "a1_2").read_bytes()[:150])
    done = run("extract", flat, "-d", "glcm")
    assert (done.status, done.err.count("failed: ")) == (1, 1)
    assert "stump.dcm is truncated" in done.err


def test_series_that_share_a_uid_keep_their_own_masks(tmp_path):
    for n, array in enumerate(ARRAYS):
        writers.series(tmp_path / f"p{n}" / "ct", array)
        writers.rtstruct(tmp_path / f"p{n}" / "rs.dcm", {f"of {n}": writers.box_contours(*BOX)})
    table = gv.extract(tmp_path, "glcm")
    assert table["mask_name"].tolist() == [f"of {n}" for n in range(4)]
    assert_array_equal(table.filter(like="glcm_"), EXPECTED)


def test_a_mask_whose_series_is_missing_is_named(run, flat):
    for file in flat.glob("a2_*"):
        file.unlink()
    done = run("extract", flat, "-d", "glcm")
    assert "c2: left out (1 in all), as the series that it refers to was not found" in done.err
    assert len(read(io.StringIO(done.out))) == 3


def test_each_series_of_one_folder_reads_only_its_own_headers(run, flat, tmp_path, monkeypatch):
    from gpuvoltex.cohort.sources import cohort_of

    run("scan", flat, "-o", tmp_path / "cohort.csv")
    jobs = cohort_of([flat, tmp_path / "cohort.csv"], {}).jobs
    opened = []
    original = headers.Header.__init__
    monkeypatch.setattr(
        headers.Header, "__init__", lambda *given: opened.append(given[1]) or original(*given)
    )
    for job in jobs:
        opened.clear()
        job.load({})
        assert len(set(opened)) == len(MASK) + 1


def test_patients_of_one_folder_are_samples_of_their_own(run, tmp_path):
    for name, shift in ("ill", 0), ("well", 10):
        for n in range(shift, shift + 6):
            tags = {"PatientID": str(n), "SeriesInstanceUID": f"1.2.{n}"}
            writers.series(
                tmp_path / name,
                smooth(MASK.shape, n, 1 + shift / 10),
                lambda z, tags=tags: tags,
                f"{n}_",
            )
    done = run("evaluate", tmp_path, "-d", "glcm", "--folds", 3)
    assert "12 scans of 2 classes" in done.err
    assert done.status == 0
    assert "2 groups" not in done.err.replace("12 groups", "")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            encoded = dict(attributes)["src"].partition(",")[2]
            self.pictures.append(
                np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))
            )

    def handle_data(self, data):
        self.text += data


def test_check_shows_each_scan_with_the_odd_ones_first(run, flat, tmp_path):
    tags = {"PatientID": "odd", "PixelSpacing": [8, 5], "RescaleIntercept": 1000, "Modality": "MR"}
    odd = writers.series(tmp_path / "odd", ARRAYS[0], lambda z: tags)
    broken = shutil.copytree(odd, tmp_path / "broken")
    (broken / "2").write_bytes((broken / "2").read_bytes()[:-9])
    done = run("check", flat, odd, broken, "-o", tmp_path / "check")
    assert (done.status, done.err.splitlines()[-1].split(": ")[1]) == (
        1,
        "6 scans, 1 failed, 1 odd",
    )
    page = Page(tmp_path / "check" / "index.html")
    order = [
        "failed: ",
        "its unit is none",
        "its mask is none",
        "its voxel size is far",
        "its range of values is far",
        "patient id: 000",
    ]
    assert sorted(order, key=page.text.index) == order
    for fact in (
        HOSTILE,
        f"GTV<i>: {MASK.sum()} voxels",
        "3 x 0.8 x 0.5 mm",
        "unit: HU",
        "range: 0 to 120",
    ):
        assert fact in page.text
    assert not page.tags & {"b", "i", "script"}
    assert len(page.pictures) == 5

    # The volume is 18 mm high, and each plane has 256 pixels for that.
    for plane, sides in zip(
        np.array_split(page.pictures[1], 3, axis=1), [(5.6, 4), (12, 4), (12, 5.6)], strict=True
    ):
        contour = np.argwhere(np.ptp(plane, axis=2) > 0)
        assert np.ptp(contour, axis=0) + 1 == pytest.approx(np.multiply(sides, 256 / 18), abs=1.5)


def test_a_pyradiomics_batch_file_is_a_manifest(tmp_path):
    writers.nifti(tmp_path / "a.nii", ARRAYS[0].T)
    writers.nifti(tmp_path / "m.nii", (1 + MASK).T)
    (tmp_path / "batch.csv").write_text("ID,Image,Mask,Label\n007,a.nii,m.nii,2\n")
    table = gv.extract(tmp_path / "batch.csv", "glcm")
    assert table.loc[0, ["ID", "path", "mask", "mask_label"]].tolist() == [
        "007",
        "a.nii",
        "m.nii",
        2,
    ]
    assert_array_equal(table.filter(like="glcm_"), EXPECTED[:1])


def test_a_manifests_own_columns_are_kept_beside_ours(tmp_path):
    writers.series(tmp_path / "ct", ARRAYS[0])
    (tmp_path / "m.csv").write_text("path,unit,Modality,dataset\nct,ward 3,x-ray,training\n")
    table = gv.extract(tmp_path / "m.csv", "glcm")
    assert table.loc[0, ["unit", "extraction_unit", "Modality", "dataset"]].tolist() == [
        "ward 3",
        "HU",
        "x-ray",
        "training",
    ]
    assert "modality" not in table
