import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import gpuvoltex as gv
from tests.volumes import blob, smooth

SIZES = {gv.GLCM3D: 28, gv.IGLCM3D: 80, gv.BM3DELBP3D: 120, gv.FusedTexture: 200, gv.LBP2D: 576}


@pytest.mark.parametrize("kind", SIZES)
def test_it_clones_pickles_and_names_its_columns(kind):
    pytest.importorskip("pandas")
    volumes = [smooth((64, 12, 12))]
    descriptor = kind(percentiles=(1, 99))
    rows = descriptor.transform(volumes)
    assert rows.shape == (1, SIZES[kind])
    assert repr(descriptor) == f"{kind.__name__}(percentiles=(1, 99))"
    assert_array_equal(pickle.loads(pickle.dumps(descriptor)).transform(volumes), rows)
    table = clone(descriptor).set_output(transform="pandas").fit_transform(volumes)
    assert_array_equal(table, rows)
    assert list(table) == list(descriptor.get_feature_names_out())
    assert table.columns.is_unique


def test_a_pipeline_that_learns_nothing_needs_no_fit():
    assert make_pipeline(gv.GLCM3D()).transform([smooth((5, 5, 5))]).shape == (1, 28)


def test_a_series_of_paths_keeps_its_index(tmp_path):
    pandas = pytest.importorskip("pandas")
    np.save(tmp_path / "a.npy", smooth((5, 5, 5)))
    paths = pandas.Series([str(tmp_path / "a.npy")] * 2, index=["p", "q"], name="path")
    descriptor = gv.GLCM3D().set_output(transform="pandas")
    assert list(descriptor.transform(paths.to_frame()).index) == ["p", "q"]
    assert descriptor.transform(paths).shape == (2, 28)


@pytest.mark.parametrize("jobs", [None, 2])
def test_a_grid_search_over_masked_volumes_of_several_shapes(jobs):
    shapes, blurs = [(12 + n % 3, 13, 14) for n in range(12)], [0.5, 2] * 6
    samples = [gv.Volume(smooth(s, n, blurs[n]), blob(s, n)) for n, s in enumerate(shapes)]
    features = make_union(gv.GLCM3D(), gv.BM3DELBP3D(radii=[1], noise_sigma=0))
    model = make_pipeline(features, StandardScaler(), KNeighborsClassifier(1))
    grid = {"featureunion__glcm3d__levels": [8, 16]}
    search = GridSearchCV(model, grid, cv=3, n_jobs=jobs, error_score="raise")
    assert search.fit(samples, list(map(str, blurs))).best_score_ == 1
