"""All that release 0.2.0 wrote opens whole, and answers as it did."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import gpuvoltex as gv

MODELS = ["fused_svm", "glcm_xy_novelty", "ibsi_svm", "tree_rf"]
COMMANDS = {"fused.csv": [], "ibsi.parquet": ["-d", "ibsi", "--bin-width", 25, "--resample", 1.5]}


@pytest.fixture(autouse=True)
def _released(data, tmp_path, monkeypatch):
    if not (folder := data.parent / "released" / "0.2.0").is_dir():
        pytest.skip("the files of release 0.2.0 do not lie beside the test data")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "released", copy_function=shutil.copyfile))
    Path().chmod(0o755)


def read(name):
    return pd.read_csv(name) if name.endswith(".csv") else pd.read_parquet(name)


def assert_same(found, expected):
    assert_frame_equal(found[list(expected)], expected, rtol=1e-6, check_dtype=False)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_answers(run, name, saved_again):
    if saved_again:
        gv.save(gv.load(f"{name}.gvx"), f"{name}.gvx")
    found = pd.read_csv(io.StringIO(run("predict", f"{name}.gvx", "new").out))
    # That release read this scan across its slices, where it was to work within them.
    kept = ~(found.path.str.contains("coronal") & ("xy" in name))
    assert_same(found[kept], read(f"answers/{name}.csv")[kept])


def test_the_segmenter_gives_its_answer(run):
    run("predict", "segmenter.gvx", "two_textures.nii.gz", "-o", "found.nii.gz")
    assert_array_equal(gv.read("found.nii.gz").array, gv.read("answers/segmenter.nii.gz").array)


def test_loading_spells_out_the_old_defaults():
    loaded = gv.load("fused_svm.gvx")[0]
    assert (loaded.percentiles, loaded.resample, loaded.noise_sigma) == ((0, 100), None, 18)


@pytest.mark.parametrize(
    ("table", "model"), [("fused.csv", "fused_svm"), ("ibsi.parquet", "ibsi_svm")]
)
def test_a_table_trains_and_is_labelled(run, table, model):
    assert run("train", table).status == 0
    found = pd.read_csv(io.StringIO(run("predict", "model.gvx", "new").out))
    assert_same(found, read(f"answers/{model}.csv")[["path", "predicted"]])
    labelled = pd.read_csv(io.StringIO(run("predict", f"{model}.gvx", table).out))
    assert (labelled.predicted == labelled.label).all()


@pytest.mark.parametrize("table", COMMANDS)
def test_the_same_command_finishes_a_table_with_its_stored_settings(run, table):
    before = read(table)
    with Path("cohort.csv").open("a") as manifest:
        manifest.write("new/hot.nii.gz,fine,s9\n")
    for _ in range(2):
        done = run("extract", "cohort.csv", *COMMANDS[table], "-o", table)
        assert (done.status, "keeps its stored settings" in done.err) == (0, True), done.err
        assert_same(read(table)[:12], before)
        assert read(table).stray_count.tolist() == [0] * 13
    assert (
        "other settings"
        in run("extract", "cohort.csv", *COMMANDS[table], "--levels", 8, "-o", table).err
    )


def test_an_unfinished_checkpoint_is_finished_with_its_stored_settings(run):
    """Its paths are absolute, so it is built here as that release laid it out."""
    before, stored = read("fused.csv"), json.loads(Path("fused.csv.json").read_text())["gpuvoltex"]
    key = repr((str(Path("scans/0.nii.gz").absolute()), []))
    facts = [[200, None, "ok", 1, None, None, None, 1, [], None]]
    with closing(sqlite3.connect("t.csv.checkpoint")) as database, database:
        database.executescript(
            f"PRAGMA application_id = {int.from_bytes(b'gvtx')}; PRAGMA user_version = 1;"
            "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);"
            "CREATE TABLE jobs (key TEXT PRIMARY KEY, fingerprint, facts, features);"
        )
        database.execute(
            "INSERT INTO notes VALUES ('settings', ?)", [json.dumps(stored["settings"])]
        )
        database.execute(
            "INSERT INTO jobs VALUES (?, '0.2.0 None 0', ?, ?)",
            [key, json.dumps(facts), np.zeros(200).tobytes()],
        )
    assert "noise_sigma=18" in run("extract", "cohort.csv", "-o", "t.csv").err
    assert_same(read("t.csv"), before)
