"""Sparse models, numeric targets, clinical columns, and the report."""

import io
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import gpuvoltex as gv
from tests.volumes import smooth


def sparse_problem(seed=0, count=120):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 30)) * np.geomspace(0.01, 100, 30)
    return X, 3 * X[:, 0] / 0.01 - 2 * X[:, -1] / 100 + random.normal(size=count)


@pytest.fixture(scope="module")
def table():
    volumes = [smooth((8, 8, 8), n, 0.6 + n / 40) for n in range(40)]
    found = gv.extract(volumes, gv.GLCM3D(levels=8, backend="numpy"))
    random = np.random.default_rng(0)
    age, sex = random.integers(40, 80, 40), random.choice(["F", "m", "M"], 40)
    clinical = {"age": age, "sex": sex, "blur": np.arange(40) / 40, "risk": age + 30 * (sex != "F")}
    return found.assign(label=["<b>"] * 20 + ["_$a$ & c"] * 20, **clinical)


def test_the_logistic_model_is_sparse_and_is_scikit_learns(tmp_path):
    X, y = sparse_problem()
    gv.save(gv.classifier("logistic").fit(X, y > 0), tmp_path / "m.gvx")
    model = gv.load(tmp_path / "m.gvx")
    assert set(np.argsort(-abs(model.coef_[0]))[:2]) == {0, 29} and (model.coef_ == 0).sum() > 10
    plain = LogisticRegression(**model.best_params_, l1_ratio=1, solver="saga", max_iter=9999)
    expected = make_pipeline(StandardScaler(), plain).fit(X, y > 0).predict_proba(X)
    assert_allclose(model.predict_proba(X), expected, atol=0.01)
    thirds = np.digitize(y, [-1.5, 1.5])
    assert gv.evaluate(gv.classifier("logistic"), X, thirds, cv=3).summary.pooled["auc"] > 0.8


@pytest.mark.parametrize("model", [gv.classifier("logistic"), gv.regressor()])
def test_the_penalty_is_chosen_on_other_patients(model):
    X, patients = sparse_problem(count=30)[0].repeat(4, axis=0), np.arange(30).repeat(4)
    y = np.random.default_rng(1).integers(2, size=30).repeat(4)
    leaky, honest = (np.count_nonzero(model.fit(X, y, own).coef_) for own in (None, patients))
    assert honest < leaky / 2


@pytest.mark.parametrize("model", [gv.regressor(), Ridge()])
def test_a_numeric_target(model):
    X, y = sparse_problem()
    found = gv.evaluate(make_pipeline(StandardScaler(), model), X, y, cv=5)
    truth, said, summary = found.predictions.label, found.predictions.predicted, found.summary
    assert_allclose(summary.pooled, [r2_score(truth, said), mean_absolute_error(truth, said)])
    assert 0.8 < summary.low["r2"] < summary.pooled["r2"] < summary.high["r2"] < 1
    assert list(found.importances.index[:2]) == ["x0", "x29"]


@pytest.mark.parametrize(
    ("model", "metric"), [(gv.regressor(), "r2"), (gv.classifier("logistic"), "auc")]
)
def test_random_targets_give_intervals_that_hold_chance(model, metric):
    held = []
    for seed in range(20):
        X, y = sparse_problem(seed, 40)[0][:, :8], np.random.default_rng(99 + seed).permutation(40)
        found = gv.evaluate(model, X, y % 2 if metric == "auc" else y, repeats=3).summary.loc[
            metric
        ]
        held.append(found.low <= found.chance <= found.high)
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.5] * 12, "1.5 for every sample"),
        ([*range(11), np.nan], "sample 11 has no"),
        ([*range(11), "dead"], "sample 11 is 'dead', which is no number"),
        (range(6), "at least 10 samples"),
    ],
)
def test_a_target_that_cannot_be_learned(y, message):
    with pytest.raises(ValueError, match=message):
        gv.evaluate(gv.regressor(), sparse_problem()[0][: len(y)], list(y))


def test_clinical_columns_through_the_commands(table, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    assert run("train", "t.csv", "--target", "risk", "--clinical", "age,sex").status == 0
    assert list(gv.load("model.gvx").feature_names_in_[-2:]) == ["age", "sex=m"]
    answers = pandas.read_csv(io.StringIO(run("predict", "model.gvx", "t.csv").out))
    assert_allclose(answers.predicted, table.risk, atol=1)
    for change, message in ({"sex": "x"}, "none of f, m"), ({"age": "NA"}, 'has no "age"'):
        table.assign(**change).to_csv("u.csv", index=False)
        assert message in run("predict", "model.gvx", "u.csv").err
    assert "is the target" in run("evaluate", "t.csv", "--target", "age", "--clinical", "age").err
    assert "-c lasso" in run("evaluate", "t.csv", "--target", "blur", "-c", "svm").err
    assert run("evaluate", "t.csv", "--target", "blur", "-o", "r").status == 0
    assert re.search(r"The R² is 0\.[89]", (tmp_path / "r/report.html").read_text("utf-8"))
    found = gv.evaluate(gv.regressor(), table, "risk", clinical=["age", "sex"])
    assert set(found.importances.index[:2]) == {"age", "sex=m"}
    found.write_report("page.html")
    assert "clinical columns were used too: age, sex." in (tmp_path / "page.html").read_text(
        "utf-8"
    )


def test_a_pipeline_with_scikit_learns_steps_is_saved_without_code(tmp_path):
    volumes, y = [smooth((8, 8, 8), n, 1 + n % 2) for n in range(10)], np.arange(10) % 2
    picked = make_column_transformer((StandardScaler(), slice(0, 20)))
    steps = SimpleImputer(), picked, SelectKBest(k=5), PCA(2), LogisticRegression()
    model, path = make_pipeline(gv.GLCM3D(), *steps).fit(volumes, y), tmp_path / "m.gvx"
    gv.save(model, path)
    assert_array_equal(gv.load(path).predict_proba(volumes), model.predict_proba(volumes))
    with pytest.raises(TypeError, match="cannot be saved"):
        gv.save(FunctionTransformer(shutil.which), path)

    from skops.io import dumps

    with zipfile.ZipFile(path) as good, zipfile.ZipFile(tmp_path / "bad.gvx", "w") as bad:
        np.save(step := io.BytesIO(), np.frombuffer(dumps(FunctionTransformer(shutil.which)), "u1"))
        for name in good.namelist():
            bad.writestr(name, step.getvalue() if name == "0.npy" else good.read(name))
    with pytest.raises(ValueError, match=r"shutil\.which"):
        gv.load(tmp_path / "bad.gvx")


@pytest.fixture(scope="module")
def report(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    gv.evaluate(gv.classifier("logistic"), table.iloc[14:], clinical="sex", repeats=3).write_report(
        path
    )
    return path


def test_the_report_stands_alone_and_keeps_text_as_text(report):
    text = report.read_text("utf-8")
    assert re.findall(r'src="(\w+)', text) == ["data"] * 3
    assert not re.search("<b>|<script|href=|url\\(", text)
    for part in "&quot;&lt;b&gt;&quot; has 6", "into 8 levels", "Haralick", "Tibshirani", "glcm_":
        assert part in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_a_class_that_is_named_like_a_tag(report, tmp_path):
    quiet = "--no-first-run", "--disable-background-networking", "--disable-component-update"
    command = "chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", *quiet
    shown = subprocess.run(
        [*command, "--dump-dom", report.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert '"&lt;b&gt;" has 6' in shown and "<b>" not in shown
