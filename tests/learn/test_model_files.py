import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

import gpuvoltex as gv
from gpuvoltex.learn.classifiers import class_scores
from tests.learn.data import clusters, volumes
from tests.volumes import formula

MODELS = {
    "svm": make_pipeline(
        gv.FusedTexture(value_range=(0, 120), levels=np.int64(8)), gv.classifier("svm")
    ),
    "knn": make_pipeline(gv.LBP2D(), gv.OpenSetClassifier(gv.classifier("knn"), other=-1)),
    "rf": gv.OpenSetClassifier(
        make_pipeline(
            make_union(gv.TreeLBP3D(radii=[1, 2]), gv.DominantLBP3D()), gv.classifier("rf")
        )
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_predicts_as_the_saved_one_did(name, tmp_path):
    model, new = MODELS[name].fit(*volumes()), volumes(3, (0.5, 1, 4), seed=1)[0]
    gv.save(model, tmp_path / "m.gvx")
    loaded = gv.load(tmp_path / "m.gvx")
    assert_array_equal(loaded.predict(new), model.predict(new))
    assert_array_equal(class_scores(loaded, new), class_scores(model, new))
    with np.load(tmp_path / "m.gvx", allow_pickle=False) as archive:
        assert json.loads(archive["model.json"])["format_version"] == 2
        assert all(archive[member].dtype != object for member in archive if member != "model.json")


@pytest.mark.parametrize("kind", ["svm", "knn", "rf"])
def test_files_of_format_1_keep_their_answers(kind):
    folder = Path(__file__).with_name("format_1")
    model = gv.load(folder / f"{kind}.gvx")
    new = [formula()[n : n + 9, :12, :12] for n in range(3)]
    scores, novelty = json.loads((folder / "answers.json").read_text())[kind]
    assert_allclose(class_scores(model, new), scores, atol=1e-6)
    assert_allclose(model.novelty(new), novelty, atol=1e-6)


@pytest.mark.cuda
def test_a_model_from_a_gpu_loads_for_any_machine(tmp_path):
    X, y = volumes(2)
    model = make_pipeline(gv.TreeLBP3D(backend="cuda", output="cupy"), gv.classifier()).fit(X, y)
    gv.save(model, tmp_path / "m")
    assert (gv.load(tmp_path / "m")[0].backend, gv.load(tmp_path / "m")[0].output) == (
        "auto",
        "numpy",
    )
    assert_array_equal(gv.load(tmp_path / "m").decision_function(X), model.decision_function(X))


@pytest.fixture
def saved(tmp_path):
    gv.save(make_pipeline(gv.classifier()).fit(*clusters()), tmp_path / "m")
    return tmp_path / "m"


def _edited(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    described = json.loads(members["model.json"])
    change(described)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(described)}).items():
            archive.writestr(name, content)
    return path


def test_a_damaged_or_foreign_file_is_refused(saved):
    whole = saved.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (b"", whole[:-30], flipped, pickle.dumps(gv.classifier())):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not a gpuvoltex model"):
            gv.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format_version=3), "newer format"),
        (lambda d: d["model"].update(kind="os.system"), "not a gpuvoltex model"),
        (lambda d: d["model"]["settings"].update(memory="cache"), "never saved"),
        (lambda d: d["model"]["fitted"].update(predict=1), "never saved"),
    ],
)
def test_a_file_cannot_ask_for_more_than_a_model(saved, change, message):
    with pytest.raises(ValueError, match=message):
        gv.load(_edited(saved, change))


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(TypeError, match="DecisionTreeClassifier cannot be saved"):
        gv.save(DecisionTreeClassifier().fit(*clusters()), saved)
    with pytest.raises(NotFittedError):
        gv.save(gv.classifier(), saved)
    monkeypatch.setattr(np.lib.format, "write_array", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gv.save(gv.classifier().fit(*clusters()), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
