"""Several descriptors and settings files on the command line."""

import io

import pandas as pd
import pytest

import gpuvoltex as gv
from gpuvoltex.core.keywords import OPTIONS
from tests.learn.data import volumes

QUICK = "--no-evaluate", "--overwrite"
TWO = "-d", "glcm,ibsi", "--levels", 8, "--families", "glrlm"


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scans, labels = volumes()
    for number, scan in enumerate(scans):
        gv.write(f"{number}.nii", scan, gv.Volume(scan, spacing=(1, 1, 1)))
    pd.DataFrame({"path": [f"{n}.nii" for n in range(16)], "label": labels}).to_csv("m.csv")
    gv.save_settings([gv.GLCM3D(levels=8), gv.IBSITexture(levels=8, families="glrlm")], "s.yaml")


def test_options_a_file_and_a_table_give_one_result(run):
    run("extract", "m.csv", *TWO, "-o", "t.csv")
    expected = run("extract", "m.csv", *TWO).out
    assert expected.count("rlm_sre") == 2
    for settings in ("s.yaml", "t.csv"):
        assert run("extract", "m.csv", "--settings", settings).out == expected
    changed = run("extract", "m.csv", "--settings", "s.yaml", "--levels", 4).out
    assert changed == run("extract", "m.csv", *TWO, "--levels", 4).out != expected
    assert "leave out --descriptor" in run("extract", "m.csv", "--settings", "s.yaml", *TWO).err
    assert "does not apply to the glcm or ibsi" in run("extract", "m.csv", *TWO, "--joint").err


@pytest.mark.parametrize("source", [["t.csv"], ["m.csv", *TWO], ["m.csv", "--settings", "s.yaml"]])
def test_a_model_of_several_descriptors_labels_scans_and_tables(run, source):
    run("extract", "m.csv", *TWO, "-o", "t.csv")
    assert "60 features of GLCM3D(levels=8)" in run("train", *source, *QUICK).err
    run("extract", "m.csv", "--model", "model.gvx", "-o", "own.csv")
    for given in ("m.csv", "t.csv", "own.csv"):
        found = pd.read_csv(io.StringIO(run("predict", "model.gvx", given).out))
        assert "".join(found.predicted) == "ab" * 8
    assert "".join(gv.load("model.gvx").predict(["0.nii", "1.nii"])) == "ab"
    run("extract", "m.csv", *TWO, "--bin-width", 0.1, "-o", "other.csv")
    assert "its glcm.bin_width is 0.1" in run("predict", "model.gvx", "other.csv").err


def test_a_descriptor_that_learns_may_be_among_them(run):
    assert run("train", "m.csv", "-d", "glcm,tree", "--max-leaves", 4).status == 0
    assert list(pd.read_csv(io.StringIO(run("predict", "model.gvx", "1.nii").out)).predicted) == [
        "b"
    ]


def test_mixed_voxel_sizes_show_although_one_descriptor_resamples(run):
    gv.write("0.nii", (scan := gv.read("0.nii").array), gv.Volume(scan, spacing=(1.5, 1, 1)))
    gv.save_settings([gv.IBSITexture(resample=1.5, families="glrlm"), gv.GLCM3D()], "s.yaml")
    assert (
        "different voxel sizes"
        in run("extract", "m.csv", "--settings", "s.yaml", "-o", "t.csv").err
    )
    assert "different voxel sizes" in run("train", "t.csv").err


def test_help_has_every_keyword_with_its_default(run, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 400)
    monkeypatch.setenv("COLUMNS", "400")
    text = run("extract", "--help").out
    assert all(f"--{name.replace('_', '-')} " in text for name in OPTIONS)
    assert "For fused, bm3delbp; default 2,4. For tree, dominant; default 1." in text
    assert "For ibsi; default 3D." in text
    assert "up to 1,024. Default 32." in run("maps", "--help").out
