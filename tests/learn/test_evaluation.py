from functools import wraps

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import gpuvoltex as gv
from gpuvoltex.learn import novelty, splits, svm
from gpuvoltex.learn.classifiers import Classifier
from tests.learn.data import clusters, volumes


@pytest.mark.parametrize("classes", [2, 3])
def test_the_metrics_are_scikit_learns(classes):
    (X, y), cv = clusters(classes=classes, spread=4), StratifiedKFold(4)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    found = gv.evaluate(model, X, y, cv=cv)
    names = ["accuracy", "precision_macro", "recall_macro", "roc_auc_ovr"]
    theirs = cross_validate(model, X, y, cv=cv, scoring=names)
    assert_allclose(found.splits, np.transpose([theirs[f"test_{name}"] for name in names]))
    assert sorted(found.predictions["sample"]) == list(range(len(y)))
    assert found.confusion.sum(axis=1).tolist() == [30] * classes
    assert found.accuracy == np.trace(found.confusion) / len(y) == found.summary.pooled["accuracy"]


def test_repeated_splits_and_the_picture(tmp_path):
    X, y = clusters(20)
    found = gv.evaluate(gv.classifier("knn"), X, np.char.add("$_$", y), repeats=7, test_size=0.5)
    assert found.predictions.groupby(["split", "label"]).size().tolist() == [10] * 21
    assert "7 stratified splits" in repr(found)
    found.plot_confusion(tmp_path / "c.png")
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_shuffled_labels_score_at_chance_though_the_tree_learns_from_them():
    X, y = volumes(30)
    model = make_pipeline(gv.TreeLBP3D(min_gain=0, min_share=0), gv.classifier())
    shuffles = [np.random.default_rng(seed).permutation(y) for seed in range(4)]
    assert np.mean(
        [gv.evaluate(model, X, labels, cv=3).accuracy for labels in shuffles]
    ) == pytest.approx(0.5, abs=0.1)
    assert gv.evaluate(model, X, y, cv=3).accuracy == 1


@pytest.mark.parametrize("subjects", [8, 40])
def test_groups_stop_a_model_from_scoring_by_knowing_the_subject(subjects):
    rng, groups = np.random.default_rng(0), np.arange(subjects).repeat(8)
    X = rng.normal(size=(subjects, 20))[groups] + rng.normal(0, 0.01, (len(groups), 20))
    y = groups % 2
    assert gv.evaluate(gv.classifier("knn"), X, y).accuracy > 0.95
    grouped = gv.evaluate(gv.classifier("knn"), X, y, groups=groups)
    assert grouped.accuracy < 0.75
    assert (
        grouped.predictions.groupby(groups[grouped.predictions["sample"]]).split.nunique().max()
        == 1
    )


def test_what_learns_nothing_runs_once_and_groups_reach_the_inside(monkeypatch):
    (X, y), groups, calls = volumes(), np.arange(16) // 4, []

    def note(kind, method, what):
        real = getattr(kind, method)
        noting = wraps(real)(lambda *a, **k: calls.append(what(*a, **k)) or real(*a, **k))
        monkeypatch.setattr(kind, method, noting)

    note(gv.GLCM3D, "transform", lambda _, X: ("glcm", len(X)))
    note(gv.TreeLBP3D, "fit", lambda _, X, y: ("tree", len(X)))
    note(Classifier, "fit", lambda _, X, y, groups: ("groups", len(set(groups))))
    model = make_pipeline(make_union(gv.GLCM3D(), gv.TreeLBP3D()), gv.classifier())
    gv.evaluate(gv.OpenSetClassifier(model), np.array(X), y, groups=groups)
    assert sorted(calls) == [("glcm", 16), *[("groups", 3)] * 4, *[("tree", 12)] * 4]


def test_of_an_extracted_table_only_the_features_are_used_and_subjects_group():
    X, y = volumes()
    table = gv.extract(X, "glcm").assign(label=y, Subject=np.arange(16) // 4, leak=y == "a")
    found = gv.evaluate(gv.classifier(), table)
    same = gv.evaluate(gv.classifier(), gv.GLCM3D().transform(X), y, groups=table.Subject)
    assert found.method == "each of 4 groups held out in turn"
    assert_array_equal(found.predictions, same.predictions)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_refusals():
    X, y = clusters(4)
    refusals = {
        "class 'z' is too small to split: it has 1 sample": {"y": [*y[:-1], "z"]},
        "it has 4 samples, and needs 5": {"y": y, "cv": 5},
        "it has 1 group": {"y": y, "groups": y},
        "group 0 on both sides": {"y": y, "groups": np.arange(12) % 2, "cv": KFold(3)},
        "sample 3 has no group": {"y": y, "groups": [0, 1, 2, None] * 3},
        "needs a label": {},
    }
    for message, given in refusals.items():
        with pytest.raises(ValueError, match=message):
            gv.evaluate(gv.classifier(), X, **given)
    X[9, 2] = np.nan
    with pytest.raises(ValueError, match=r"^sample 9: its features 2 are NaN"):
        gv.evaluate(gv.classifier(), X, y)


def _patients(count=24, each=4):
    """Samples that tell only whose they are, with labels that are random for each patient."""
    rng, patients = np.random.default_rng(0), np.arange(count).repeat(each)
    X = rng.normal(size=(count, 8))[patients] + rng.normal(0, 0.01, (len(patients), 8))
    return X, rng.permutation(count)[patients] % 2, patients


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegressionCV(Cs=2, cv=3),
        make_pipeline(StandardScaler(), RFECV(LogisticRegression(), step=4), gv.classifier()),
        GridSearchCV(gv.classifier(), {"random_state": [0]}, cv=KFold(2)),
        gv.OpenSetClassifier(make_pipeline(RFECV(LogisticRegression(), step=4), gv.classifier())),
    ],
    ids=["LogisticRegressionCV", "RFECV", "GridSearchCV", "OpenSetClassifier"],
)
def test_every_split_inside_a_model_keeps_groups_apart(model, routing, monkeypatch):
    (X, y, patients), inner, real = _patients(), [], splits.folds

    def noting(labels, groups, *rest):
        inner.append(groups)
        return real(labels, groups, *rest)

    for module in (splits, svm, novelty):
        monkeypatch.setattr(module, "folds", noting)
    with config_context(enable_metadata_routing=routing):
        found = gv.evaluate(model, X, y, groups=patients, cv=2)
    assert found.accuracy < 0.75
    assert len(inner) >= 2
    assert all(set(np.unique(groups, return_counts=True)[1]) == {4} for groups in inner)


def test_the_pooled_score_comes_with_wilsons_interval_and_chance():
    X, y, patients = _patients(12)
    found = gv.evaluate(gv.classifier(), X, y, groups=patients)
    scores = found.predictions
    assert found.summary.pooled["auc"] == pytest.approx(roc_auc_score(scores.label, scores.score_1))
    assert found.summary.chance.tolist() == [0.5] * 4
    assert (found.summary.low < 0.5).all()
    assert "mean" not in repr(found)
    assert "12 groups" in repr(found)

    perfect = gv.evaluate(gv.classifier(), X + 100 * y[:, None], y, groups=patients).summary
    expected = binomtest(12, 12).proportion_ci(method="wilson")
    assert perfect.loc["accuracy", ["low", "high"]].tolist() == pytest.approx(expected)


def test_ages_are_named_as_a_measurement():
    X, _, patients = _patients(12)
    with pytest.raises(ValueError, match="numeric measurement"):
        gv.evaluate(gv.classifier(), X, 20 + patients, groups=patients)
