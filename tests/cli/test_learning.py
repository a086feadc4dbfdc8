import io

import numpy as np
import pandas as pd
import pytest

import gpuvoltex as gv
from tests.learn.data import volumes


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """Two classes of 8 scans from 4 subjects, and two new scans."""
    monkeypatch.chdir(tmp_path)
    rows = []
    for number, (volume, label) in enumerate(zip(*volumes(), strict=True)):
        (tmp_path / "classes" / label).mkdir(parents=True, exist_ok=True)
        rows.append([f"classes/{label}/{number}.npy", label, f"00{number // 4}", f"={label}"])
        np.save(rows[-1][0], volume)
    pd.DataFrame(rows, columns=["path", "Label", "subject", "kind"]).to_csv(
        "study.csv", index=False
    )
    for name, volume in zip("ab", volumes(1, seed=1)[0], strict=True):
        np.save(f"{name}.npy", volume)


def _table(done):
    return pd.read_csv(io.StringIO(done.out))


@pytest.mark.parametrize(
    "call", ["classes -d tree --max-leaves 12 -c knn", "study.csv -d glcm -c rf", "classes"]
)
def test_train_scores_and_saves_a_model_that_labels_new_scans(run, call):
    trained = run("train", *call.split(), "-o", "m.gvx")
    assert trained.status == 0
    assert "accuracy" in trained.out
    assert ("each of 4 groups" in trained.out) == call.startswith("study")
    assert _table(run("predict", "m.gvx", "a.npy", "b.npy")).predicted.tolist() == ["a", "b"]
    assert gv.load("m.gvx").predict(["a.npy", "b.npy"]).tolist() == ["a", "b"]


@pytest.mark.parametrize("table", ["t.csv", "t.parquet"])
def test_a_model_from_a_table_labels_scans_and_tables_of_the_same_settings(run, table):
    run("extract", "study.csv", "-d", "glcm", "--common-range", "extremes", "-o", table)
    assert run("train", table, "--target", "kind").status == 0
    model = gv.load("model.gvx")
    assert (model[0].value_range, model[-1].n_features_in_) == ([0, 120], 28)
    assert _table(run("predict", "model.gvx", "a.npy")).predicted.tolist() == ["'=a"]
    on_table = _table(run("predict", "model.gvx", table))
    assert (on_table.predicted == on_table.kind).all()

    run("extract", "a.npy", "-d", "glcm", "-o", "own_scale.csv")
    run("extract", "a.npy", "-d", "iglcm", "-o", "other.csv")
    for name, message in {
        "own_scale.csv": "its value_range is None",
        "other.csv": "GLCM3D",
    }.items():
        refused = run("predict", "model.gvx", name)
        assert refused.status == 2
        assert "do not match the model" in refused.err
        assert message in refused.err


def test_extract_uses_what_a_model_learned(run):
    assert "must learn first" in run("extract", "a.npy", "-d", "tree").err
    run("train", "classes", "-d", "dominant", "--n-patterns", 9, "--no-evaluate")
    assert run("extract", "study.csv", "--model", "model.gvx", "-o", "t.csv").status == 0
    on_table = _table(run("predict", "model.gvx", "t.csv"))
    pd.testing.assert_frame_equal(on_table, _table(run("predict", "model.gvx", "study.csv")))
    assert run("train", "t.csv", "-o", "bare.gvx").status == 0
    assert _table(run("predict", "bare.gvx", "t.csv")).shape == on_table.shape
    assert "only a table" in run("predict", "bare.gvx", "a.npy").err


def test_novelty_and_a_scan_that_fails(run):
    np.save("stripes.npy", np.indices((14, 14, 14))[2] % 2)
    run("train", "study.csv", "-d", "glcm", "--novelty", "--no-evaluate")
    done = run(
        "predict", "model.gvx", "stripes.npy", "absent.npy", "classes/a/0.npy", "-o", "p.csv"
    )
    assert done.status == 1
    assert pd.read_csv("p.csv").predicted.fillna("").tolist() == ["other", "", "a"]
    assert "failed: absent.npy: No such file" in done.err


def test_evaluate_writes_its_tables_and_picture(run, tmp_path):
    for _ in range(2):
        done = run("evaluate", "study.csv", "-d", "glcm", "-o", "report")
        assert done.status == 0
    assert '4 groups, by "subject"' in done.err
    assert pd.read_csv("report/confusion.csv").to_numpy().tolist() == [["a", 8, 0], ["b", 0, 8]]
    assert pd.read_csv("report/metrics.csv")["mean"].tolist() == [1] * 4
    assert set(pd.read_csv("report/predictions.csv")["sample"]) == set(
        pd.read_csv("study.csv").path
    )
    assert (tmp_path / "report" / "confusion.png").exists()


def test_refusals_name_the_cause_and_destroy_nothing(run, tmp_path):
    manifest = (tmp_path / "study.csv").read_text()
    (tmp_path / "blank.csv").write_text(manifest.replace("2.npy,a", "2.npy,", 1))
    (tmp_path / "lost.csv").write_text(manifest.replace("a/2.npy", "a/lost.npy"))
    run("train", "classes", "-d", "glcm", "--no-evaluate", "-o", "m.gvx")
    refusals = {
        "train classes -o m.gvx": (2, "holds a model already"),
        "train blank.csv": (2, "classes/a/2.npy has no label"),
        "train lost.csv -d glcm": (1, "classes/a/lost.npy: it has NaN features: No such file"),
        "train study.csv --target grade": (2, 'no column "grade"'),
        "train study.csv -d glcm --group kind": (2, "too small to split"),
        "train classes/a": (2, "one for each class"),
        "train classes -o study.csv": (2, "not a gpuvoltex model"),
        "predict study.csv a.npy": (2, "not a gpuvoltex model"),
        "predict m.gvx a.npy -o study.csv": (2, "holds something else"),
    }
    for call, (status, message) in refusals.items():
        done = run(*call.split())
        assert (done.status, message in done.err) == (status, True), (call, done.err)
    assert (tmp_path / "study.csv").read_text() == manifest
