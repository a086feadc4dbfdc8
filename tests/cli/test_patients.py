"""A patient's scans are held out together, wherever the data says whose they are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuvoltex as gv
from tests.io import writers
from tests.volumes import smooth

PATIENTS = np.arange(12).repeat(3)
LABELS = np.where(PATIENTS % 2, "ill", "well")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(number):
    return smooth((6, 8, 8), number, 0.4 + PATIENTS[number] / 10).astype(np.int16)


def saved(name):
    paths = [Path(name.format(n=n, patient=p, label=LABELS[n])) for n, p in enumerate(PATIENTS)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, scan(number))
    return paths


def assert_held_out_together(run, source, told_by, paths):
    done = run(
        "evaluate", source, *["-d", "glcm"] * (source != "t.csv"), "-o", "report", "--overwrite"
    )
    assert f"12 groups, by {told_by}" in done.err
    found = pd.read_csv("report/predictions.csv")
    patient_of = dict(zip(map(str, paths), PATIENTS, strict=True))
    assert found.groupby(found["sample"].map(patient_of)).split.nunique().tolist() == [1] * 12


@pytest.mark.parametrize(
    "column",
    ["PatientID", "patient_id", "Patient", "subject_id", "participant_id", "case", "Case No."],
)
def test_by_a_column(run, column):
    paths = saved("{n}.npy")
    names = [f"{'pP'[n % 2]}{patient}" for n, patient in enumerate(PATIENTS)]
    pd.DataFrame({"path": paths, "label": LABELS, column: names}).to_csv("m.csv")
    assert_held_out_together(run, "m.csv", f'"{column}"', paths)
    assert "12 groups" in repr(gv.evaluate(gv.classifier("knn"), gv.extract("m.csv", "glcm")))
    assert "no groups" in run("evaluate", "m.csv", "-d", "glcm", "-c", "knn", "--group", "none").err


@pytest.mark.parametrize(
    ("name", "told_by"),
    [
        ("data/{label}/p{patient}/{n}.npy", "the folders"),
        ("data/{label}/images/p{patient}/visit{n}/scan.npy", "the folders"),
        ("data/{label}/sub-{patient}_run-{n}.npy", "the subject in the path"),
    ],
)
def test_by_the_paths(run, name, told_by):
    paths = saved(name)
    assert_held_out_together(run, "data", told_by, paths)
    found, model = gv.datasets.load_folders("data"), gv.OpenSetClassifier(gv.classifier("knn"))
    from sklearn.pipeline import make_pipeline

    assert "12 groups" in repr(
        gv.evaluate(make_pipeline(gv.GLCM3D(), model), found.volumes, found.labels)
    )


def test_by_dicom_headers_also_through_a_table(run):
    paths = [Path(f"data/{label}/{n}") for n, label in enumerate(LABELS)]
    for number, path in enumerate(paths):
        writers.series(path, scan(number), lambda z, n=number: {"PatientID": f"P{PATIENTS[n]}"})
    assert_held_out_together(run, "data", "the DICOM patient ID", paths)
    pd.DataFrame({"path": paths, "label": LABELS}).to_csv("m.csv")
    run("extract", "m.csv", "-d", "glcm", "-o", "t.csv")
    assert_held_out_together(run, "t.csv", '"patient_id"', paths)


def test_what_names_no_patient_makes_no_groups(run):
    paths = saved("data/{label}/images/{n}.npy")
    pd.DataFrame({"path": paths, "label": LABELS, "case": PATIENTS % 2, "age": PATIENTS}).to_csv(
        "m.csv"
    )
    done = run("evaluate", "m.csv", "-d", "glcm", "-c", "knn")
    assert done.err.splitlines()[:3] == [
        "Using 36 scans of 2 classes, with 28 features of GLCM3D(), at each scan's own voxel size.",
        "Splits: no groups: each sample is taken to be of another patient.",
        "Left out: 2 columns, case, age. --features picks the ones to use, and --clinical adds to"
        " them.",
    ]
