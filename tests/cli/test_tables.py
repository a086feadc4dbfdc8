"""Tables as users change them: saved again, joined, merged and rescaled."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuvoltex as gv
from tests.learn.data import volumes
from tests.volumes import blob

QUICK = "--no-evaluate", "--overwrite"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    scans, labels = volumes()
    for number, scan in enumerate(scans):
        gv.write(f"{number}.nii", scan, gv.Volume(scan, spacing=(1, 1, 1)))
    pd.DataFrame({"path": [f"{n}.nii" for n in range(16)], "label": labels}).to_csv("m.csv")
    run("extract", "m.csv", "-d", "glcm", "--levels", 8, "-o", "t.csv")
    run("extract", "m.csv", "-d", "glcm", "-o", "other.csv")
    return pd.read_csv("t.csv")


def predicted(run, *source):
    done = run("predict", "model.gvx", *source)
    return "".join(pd.read_csv(io.StringIO(done.out)).predicted) if not done.status else done.err


RIGHT = "ab" * 8
SAVED_AGAIN = {
    "u.csv": lambda t: t.to_csv("u.csv"),
    "u.txt": lambda t: t.to_csv(
        "u.txt", sep=";", decimal=",", float_format="%.6g", encoding="utf-16"
    ),
    "u.xlsx": lambda t: t.iloc[:, ::-1].to_excel("u.xlsx", index=False),
    "u.parquet": lambda t: t.assign(age=range(16)).set_index("path").to_parquet("u.parquet"),
}


@pytest.mark.parametrize("name", SAVED_AGAIN)
def test_a_table_that_was_saved_again_keeps_its_settings(run, table, name):
    SAVED_AGAIN[name](table)
    assert (
        "28 features of GLCM3D(levels=8), at a voxel size of 1 x 1 x 1"
        in run("train", name, *QUICK).err
    )
    assert predicted(run, "m.csv") == predicted(run, name) == RIGHT
    pd.read_csv("other.csv").to_csv("resaved.csv")
    assert "its levels is 32, and the model's is 8" in predicted(run, "resaved.csv")


@pytest.mark.filterwarnings("default:the model's settings are not known")
def test_a_table_that_has_lost_its_settings_is_never_matched_in_silence(run, table):
    for name, whole in ("bare.csv", table), ("bare_other.csv", pd.read_csv("other.csv")):
        whole.filter(regex="path|label$|glcm").drop(columns="mask_label").to_csv(name)
    Path("0.nii").unlink()  # Its path column must not make it a manifest.
    assert "--settings" in run("train", "bare.csv", *QUICK).err
    assert predicted(run, "bare.csv") == RIGHT
    assert "lost its settings" in predicted(run, "other.csv")
    assert "lie far from its own" in predicted(run, "bare_other.csv")

    for settings in ("t.csv", "t.csv.json"):
        run("train", "bare.csv", "--settings", settings, *QUICK)
        assert predicted(run, "1.nii") == "b"
    assert "--settings" in predicted(run, "bare.csv")
    assert predicted(run, "bare.csv", "--settings", "model.gvx") == RIGHT
    assert "--settings says" in run("train", "other.csv", "--settings", "t.csv", *QUICK).err


def test_rows_of_different_settings_are_refused(run, table):
    pd.concat([table, pd.read_csv("other.csv")]).to_csv("u.csv")
    assert "different settings: levels" in run("train", "u.csv").err


@pytest.mark.parametrize("suffixes", [("_x", "_y"), ("_T1", "_T2"), ("", ".1")])
def test_all_the_features_of_merged_tables_are_used(run, table, suffixes):
    other = pd.read_csv("other.csv")
    merged = table.merge(other, on="path", suffixes=suffixes).assign(age=1, label=table.label)
    merged.to_csv("u.csv")
    done = run("train", "u.csv", *QUICK)
    assert "56 features" in done.err
    assert "age" in done.err.partition("Left out")[2]
    assert predicted(run, "u.csv") == RIGHT
    other.merge(table, on="path", suffixes=suffixes).to_csv("swapped.csv")
    assert "its levels is" in predicted(run, "swapped.csv")


@pytest.mark.filterwarnings("default:the model's settings are not known")
def test_features_picks_the_users_own_columns(run, table):
    own = pd.DataFrame({"label": table.label, "size [ml]": (table.label == "a") * 5 + table.lo})
    own.join(table.filter(like="contrast")).to_csv("u.csv")
    assert "3 features" in run("train", "u.csv", "--features", "size [ml],glcm_*", *QUICK).err
    assert predicted(run, "u.csv") == RIGHT
    assert "has no column weight" in run("train", "t.csv", "--features", "lo,weight", *QUICK).err
    assert "target" in run("train", "t.csv", "--features", "lo,hi", "--target", "hi", *QUICK).err


@pytest.mark.parametrize(
    "change", [lambda x: (x - x.mean()) / x.std(), lambda x: x * 1.05, np.arcsinh]
)
def test_a_model_of_rescaled_values_takes_only_such_tables(run, table, change):
    table.update(change(table.filter(like="glcm")))
    table.to_csv("t.csv", index=False)
    assert "rescaled after extract" in run("train", "t.csv", *QUICK).err
    assert predicted(run, "t.csv") == RIGHT
    assert "only a table" in predicted(run, "m.csv")
    run("extract", "m.csv", "-d", "glcm", "--levels", 8, "-o", "raw.csv")
    assert "were not rescaled" in predicted(run, "raw.csv")
    run("train", "raw.csv", *QUICK)
    assert "were rescaled" in predicted(run, "t.csv")


def test_a_table_of_mixed_voxel_sizes_is_refused_with_the_ways_on(run):
    scan = gv.read("0.nii").array
    gv.write("0.nii", scan, gv.Volume(scan, spacing=(1.5, 1, 1)))
    run("train", "other.csv", *QUICK)
    run("extract", "m.csv", "-d", "glcm", "-o", "mixed.csv")
    assert "the voxels of 0.nii are not of its 1 x 1 x 1 mm" in predicted(run, "mixed.csv")
    row = pd.read_csv(io.StringIO(run("predict", "model.gvx", "0.nii").out)).iloc[0]
    assert "resampled to the model's voxel size" in row.extraction_cautions
    run("extract", "m.csv", "--model", "model.gvx", "-o", "fitting.csv")
    assert len(predicted(run, "fitting.csv")) == 16

    refused = run("train", "mixed.csv", *QUICK).err
    assert "extract --resample 1.5,1,1" in refused
    assert "--resample none" in refused
    with pytest.raises(ValueError, match="different voxel sizes"):
        gv.evaluate(gv.classifier(), pd.read_csv("mixed.csv"))
    assert run("train", "mixed.csv", "--resample", "none", *QUICK).status == 0
    assert gv.load("model.gvx")[0].resample is None
    assert "a voxel size of 1.5 x 1 x 1 mm" in run("train", "m.csv", "-d", "glcm", *QUICK).err


def test_a_model_of_masked_scans_refuses_scans_and_tables_with_no_mask(run):
    gv.write("roi.nii", blob((14,) * 3), gv.read("0.nii"))
    run("extract", "m.csv", "-m", "roi.nii", "-d", "glcm", "-o", "masked.csv")
    for source in (["masked.csv"], ["m.csv", "-m", "roi.nii", "-d", "glcm"]):
        run("train", *source, *QUICK)
        assert "it has no mask" in predicted(run, "0.nii")
        assert "rows with no mask" in predicted(run, "other.csv")
        assert predicted(run, "masked.csv") == RIGHT


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_predictions_replace_only_their_own_unchanged_file(run, name):
    run("train", "t.csv", *QUICK)
    assert [run("predict", "model.gvx", "t.csv", "-o", name).status for _ in range(2)] == [0, 0]
    found = pd.read_csv(name) if name == "p.csv" else pd.read_parquet(name)
    assert (found.score_a + found.score_b).tolist() == pytest.approx([1] * 16)
    assert "--overwrite" in run("predict", "model.gvx", "0.nii", "-o", name).err
    with Path(name).open("ab") as file:
        file.write(b"my note")
    assert "--overwrite" in run("predict", "model.gvx", "t.csv", "-o", name).err
    assert Path(name).read_bytes().endswith(b"my note")
    assert run("predict", "model.gvx", "t.csv", "-o", name, "--overwrite").status == 0


@pytest.mark.parametrize(
    "call",
    ["extract m.csv", "train m.csv", "evaluate m.csv", "predict model.gvx m.csv", "maps 0.nii"],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(run, monkeypatch, call):
    run("train", "t.csv", *QUICK)
    monkeypatch.setattr("gpuvoltex.backends.select", lambda *_: pytest.fail("the work began"))
    ending = ".csv" * (call.split()[0] in ("extract", "predict"))
    for output, cause in ("t.csv/x", "is a file"), ("x" * 300, "name too long"):
        done = run(*call.split(), "-o", output + ending)
        assert (cause in done.err, "disk is full" in done.err) == (True, False), done.err


@pytest.mark.filterwarnings("ignore:1 failed")
def test_evaluate_names_a_row_that_failed_and_its_cause():
    Path("3.nii").write_text("no scan")
    with pytest.raises(ValueError, match=r"^3\.nii: its features are NaN: .+"):
        gv.evaluate(gv.classifier(), gv.extract("m.csv", "glcm", patch=7))
