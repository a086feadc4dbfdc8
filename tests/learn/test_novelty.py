import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuvoltex as gv
from gpuvoltex.learn import novelty
from tests.learn.data import clusters, volumes


def test_the_error_is_the_distance_from_the_kernel_subspace():
    (X, y), new = clusters(), clusters(2, spread=3, seed=1)[0]
    model = gv.OpenSetClassifier(gv.classifier("knn")).fit(X, y)
    known, asked = (StandardScaler().fit(X).transform(part) for part in (X, new))
    projected = (
        KernelPCA(model.subspace_["axes"].shape[1], kernel="rbf", gamma=1 / 12)
        .fit(known)
        .transform(asked)
    )
    from_mean = (
        1
        - 2 * rbf_kernel(asked, known, 1 / 12).mean(axis=1)
        + rbf_kernel(known, gamma=1 / 12).mean()
    )
    remoteness = np.log((asked**2).mean(axis=1) / 2).clip(0)
    assert_allclose(
        model.novelty(new), from_mean - (projected**2).sum(axis=1) + remoteness, rtol=1e-7
    )


def test_it_turns_away_an_unknown_class_and_few_known_samples():
    model = gv.OpenSetClassifier(gv.classifier()).fit(*clusters(60, spread=0.5))
    new, truth = clusters(200, classes=4, spread=0.5, seed=1)
    answers = model.predict(new)
    assert (answers[truth == "d"] == "other").mean() > 0.95
    assert 0.01 < (answers[truth != "d"] == "other").mean() < 0.1
    assert (answers == truth)[answers != "other"].mean() > 0.98


def test_a_pipeline_is_judged_on_its_features_and_labels_keep_their_type():
    X, y = volumes(15)
    model = make_pipeline(gv.GLCM3D(), gv.classifier())
    model = gv.OpenSetClassifier(model, false_alarms=0).fit(X, (y == "b").astype(int))
    assert model.predict([X[0], X[1], np.indices((14, 14, 14))[2] % 2]).tolist() == [0, 1, "other"]


def test_the_threshold_comes_from_held_out_groups(monkeypatch):
    (X, y), groups, real = clusters(), np.arange(90) // 9, novelty._errors
    group_of = {round(row[0], 6): group for row, group in zip(X, groups, strict=True)}
    tested = []

    def watching(subspace, matrix):
        basis = subspace["basis"] * subspace["scale"][1] + subspace["scale"][0]
        taught, asked = ({group_of[round(row[0], 6)] for row in rows} for rows in (basis, matrix))
        assert taught.isdisjoint(asked)
        tested.extend(asked)
        return real(subspace, matrix)

    monkeypatch.setattr(novelty, "_errors", watching)
    gv.OpenSetClassifier(gv.classifier()).fit(X, y, groups)
    assert sorted(tested) == list(range(10))


def test_refusals():
    X, y = clusters()
    with pytest.raises(ValueError, match="one of the classes"):
        gv.OpenSetClassifier(gv.classifier(), other="a").fit(X, y)
    with pytest.raises(ValueError, match="two groups"):
        gv.OpenSetClassifier(gv.classifier()).fit(X, y, [1] * 90)


@pytest.mark.parametrize("count", [2, 3, 5, 10])
@pytest.mark.parametrize("seed", range(4))
def test_a_far_sample_is_other_however_small_the_cohort(count, seed):
    X, y = clusters(count, classes=2, seed=seed)
    model = gv.OpenSetClassifier(gv.classifier()).fit(X, y)
    far = X.mean(axis=0) + X.std(axis=0) * np.array([[12] * 6, [0, 0, 0, 0, 0, 1e4], [-1e9] * 6])
    assert model.predict(far).tolist() == ["other"] * 3
    assert "other" not in model.predict(X)


def test_the_score_takes_whole_numbers_and_unknown_labels():
    X, y = clusters(classes=2, spread=0.3)
    numbers = (y == "b").astype(int)
    model = gv.OpenSetClassifier(gv.classifier()).fit(X, numbers)
    assert model.score(np.vstack([X[:2], X[:2] * 50]), [0, 1, 7, 0]) == 0.75
