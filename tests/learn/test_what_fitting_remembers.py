"""A model holds new scans to the voxel size, the masks and the grey scale that it learned from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import gpuvoltex as gv
from tests.learn.data import volumes
from tests.volumes import blob, smooth

VOLUME = smooth((10, 12, 14))
quietly = pytest.mark.filterwarnings("ignore::gpuvoltex.TextureWarning")


def at(*spacing, array=VOLUME, mask=None):
    return gv.Volume(array, mask, spacing if len(spacing) == 3 else spacing * 3)


@pytest.mark.parametrize("kind", [gv.GLCM3D, gv.IBSITexture, gv.DominantLBP3D])
def test_a_new_scan_is_brought_to_the_models_size_by_cubic_splines(kind):
    fitted = kind().fit([at(2, 1, 1)])
    with pytest.warns(
        gv.TextureWarning, match=r"sample 0: .*voxel size \(2.09 x 0.5 x 1.5 to 2.09 x 1 x 1"
    ):
        found = fitted.transform([at(2.09, 0.5, 1.5)])
    fitted.set_params(resample=(None, 1, 1), interpolation="cubic")
    assert_array_equal(found, fitted.transform([at(2.09, 0.5, 1.5)]))


def test_what_is_left_alone():
    plain, fitted = gv.GLCM3D(resample=None), gv.GLCM3D().fit([at(1)])
    scans = [at(1.05, 0.96, 1), VOLUME, at(5, 1, 1, array=VOLUME[:1])]
    assert_array_equal(fitted.transform(scans), [plain.transform([scan])[0] for scan in scans])
    for descriptor in (gv.GLCM3D(), gv.GLCM3D().fit([VOLUME]), clone(fitted), plain.fit([at(1)])):
        assert_array_equal(descriptor.transform([at(0.5)]), plain.transform([VOLUME]))


def test_a_scan_over_twice_as_coarse_is_refused():
    with pytest.raises(ValueError, match=r"sample 1: .*over twice as coarse"):
        gv.GLCM3D().fit([at(1)]).transform([at(1), at(2.1, 1, 1)])


def test_training_scans_come_to_a_size_near_the_coarsest(tmp_path):
    paths = [tmp_path / f"{n}.nii.gz" for n in range(3)]
    for path, spacing in zip(paths, [(3, 0.5, 1), (6, 0.75, 1.08), (3, 0.73, 1)], strict=True):
        gv.write(path, VOLUME, at(*spacing))
    assert gv.GLCM3D().fit(paths).voxel_size_ == pytest.approx((6, 0.75, 1.08**0.5))


@pytest.mark.parametrize(
    ("scans", "message"),
    [
        (
            [at(1), at(1), at(4, 1, 1)],
            r"sample 2 \(4 x 1 x 1 mm\).*--resample 4,1,1.*--resample none",
        ),
        ([at(1), VOLUME], "sample 1 have no voxel size.*--resample none"),
    ],
)
def test_training_scans_that_do_not_compare_are_refused(scans, message):
    with pytest.raises(ValueError, match=message):
        gv.GLCM3D().fit(scans)
    assert gv.GLCM3D(resample=None).fit(scans).voxel_size_ is None


@quietly
@pytest.mark.parametrize("kind", [gv.GLCM3D, gv.TreeLBP3D])
def test_evaluate_chooses_one_size_for_all_its_splits(kind):
    X, y = volumes(6)
    scans = [at(1 + (n == 0) / 2, array=array) for n, array in enumerate(X)]
    found = gv.evaluate(make_pipeline(kind(), gv.classifier()), scans, y, cv=3)
    fixed = make_pipeline(kind(resample=1.5, interpolation="cubic"), gv.classifier())
    assert_allclose(
        found.predictions.score_a, gv.evaluate(fixed, scans, y, cv=3).predictions.score_a
    )
    assert "voxel size: 1.5 x 1.5 x 1.5 mm" in repr(found)


@quietly
def test_a_saved_pipeline_is_right_on_finer_scans_and_hot_voxels(tmp_path):
    (X, y), (new, truth) = volumes(12, (0.6, 1.2)), volumes(5, (0.6, 1.2), seed=1)
    model = make_pipeline(gv.GLCM3D(), gv.classifier()).fit([at(1, array=x) for x in X], y)
    gv.save(model, tmp_path / "m.gvx")
    finer = [at(0.5, array=ndimage.zoom(x, 2, mode="nearest", grid_mode=True)) for x in new]
    for x in new:
        x[3, 3, 3] = 2000
    assert gv.load(tmp_path / "m.gvx").predict(finer + new).tolist() == truth.tolist() * 2


def test_a_model_of_masked_regions_refuses_a_scan_with_no_mask():
    masked = gv.Volume(VOLUME, blob(VOLUME.shape))
    with pytest.raises(ValueError, match="sample 1: it has no mask"):
        gv.GLCM3D().fit([masked]).transform([masked, VOLUME])
    for training in ([VOLUME], [masked, VOLUME]):
        assert gv.GLCM3D().fit(training).transform([masked, VOLUME]).shape == (2, 28)


TISSUES = {1: (-750, 90, 1.2), 2: (-100, 18, 0.7), 3: (60, 18, 0.7), 4: (700, 220, 1.2)}


def ct(seed, tissues=(1, 2, 3, 4)):
    """Fat and liver differ only in their Hounsfield units."""
    rng, parts = np.random.default_rng(seed), []
    for mean, spread, blur in map(TISSUES.get, tissues):
        field = ndimage.gaussian_filter(rng.normal(size=(16, 48, 32)), blur)
        parts.append(mean + spread * field / field.std())
    truth = np.broadcast_to(np.repeat(tissues, 32), (16, 48, 32 * len(tissues)))
    paint = np.zeros(truth.shape, np.uint8)
    paint[8, :, 16::32] = truth[8, :, 16::32]
    return np.concatenate(parts, axis=2), truth, paint


def share_right(model, scan, truth):
    inner = (np.arange(scan.shape[2]) % 32 - 8).astype(np.uint8) < 16
    return (model.predict([scan])[0] == truth)[..., inner].mean()


@pytest.mark.parametrize("painted", [[ct(0)], [ct(0), ct(5, (2, 3))]], ids=["one", "two"])
def test_a_segmenter_takes_the_grey_scale_that_suits_the_scan(painted, tmp_path, caplog):
    scans, _, paints = zip(*painted, strict=True)
    model = gv.Segmenter(make_pipeline(gv.GLCM3D(), gv.classifier()), 8, n_patches=80)
    gv.save(model.fit(scans, paints), tmp_path / "m.gvx")
    model = gv.load(tmp_path / "m.gvx")
    for scan, truth, _ in (ct(1), ct(2, (2, 3)), ct(3, (1, 3, 2))):
        assert share_right(model, scan, truth) > 0.97
    assert "the training scan's grey scale" in caplog.messages[-1]
    scan, truth, _ = ct(0)
    for gain in (0.1, 0.6, 3):
        assert share_right(model, gain * scan, truth) > 0.97
        assert "its own grey scale" in caplog.messages[-1]


@quietly
def test_a_segmenter_remembers_its_voxel_size_but_no_mask():
    scan, truth, paint = ct(0)
    model = gv.Segmenter(make_pipeline(gv.GLCM3D(), gv.classifier()), 8, n_patches=80)
    model.fit([at(1, array=scan, mask=paint)])
    finer = ndimage.zoom(scan, (1, 2, 1), mode="nearest", grid_mode=True)
    assert model.estimator_[0].voxel_size_ == (1, 1, 1)
    assert (model.predict([at(1, 0.5, 1, array=finer)])[0] == truth.repeat(2, 1)).mean() > 0.9
