from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline, make_union

import gpuvoltex as gv
from gpuvoltex.core import paging
from gpuvoltex.learn import blocks
from gpuvoltex.learn.evaluation import Splitting
from tests.volumes import away_from_borders, three_textures

VOLUME, TRUTH, PAINT = three_textures()
CLEAR = away_from_borders(TRUTH, 8)


def segmenter(descriptor=None, **settings):
    model = make_pipeline(descriptor or gv.IGLCM3D(levels=16, distances=[1]), gv.classifier())
    return gv.Segmenter(model, 16, **{"n_patches": 60, **settings})


@pytest.fixture(scope="module")
def fitted():
    return segmenter().fit([VOLUME], [PAINT])


def test_three_textures_are_segmented_in_this_scan_and_in_a_new_one(fitted):
    for classes in fitted.predict([VOLUME, three_textures(seed=1)[0]]):
        assert classes.dtype == np.uint8
        assert (classes == TRUTH)[CLEAR].mean() >= 0.95


def test_paint_may_be_the_mask_and_the_model_is_saved_whole(fitted, tmp_path):
    gv.save(segmenter().fit([gv.Volume(VOLUME, PAINT)]), tmp_path / "m.gvx")
    part = VOLUME[:20, :30]
    assert_array_equal(gv.load(tmp_path / "m.gvx").predict([part]), fitted.predict([part]))


@pytest.mark.parametrize("resample", [None, 1.3])
def test_a_mask_says_only_where_to_answer(resample):
    scan = gv.Volume(VOLUME[:24, :60].astype(float), spacing=(1, 1, 1))
    scan.array[3, 9] = np.nan
    model = segmenter(gv.GLCM3D(resample=resample), step=12).fit([scan], [PAINT[:24, :60]])
    mask = np.zeros(scan.array.shape, bool)
    mask[2:5, 5:15, 40:56], mask[0, -1, -1] = True, True
    everywhere, masked = model.predict([scan, replace(scan, mask=mask)])
    assert_array_equal(everywhere == 0, np.isnan(scan.array))
    assert_array_equal(masked, everywhere * mask)


def test_a_mask_for_each_class_is_as_good_as_paint_and_is_one_scan():
    scans, names = [gv.Volume(VOLUME, label == PAINT) for label in (2, 5, 7)], ["2", "5", "7"]
    model = segmenter(n_patches=180)
    assert (model.fit(scans, names).predict([VOLUME])[0] == TRUTH)[CLEAR].mean() >= 0.95
    assert "spatial blocks" in gv.evaluate(model, scans * 2, names * 2, groups=[1] * 6).method


def test_a_model_of_images_goes_slice_by_slice_and_a_thin_scan_is_warned_of(fitted):
    model = segmenter().fit([VOLUME[16]], [PAINT[16]])
    assert (model.patch_, model.predict([VOLUME[:2]])[0].shape) == ((1, 16, 16), (2, 96, 144))
    with pytest.warns(gv.TextureWarning, match="thinner than the patches"):
        fitted.predict([VOLUME[0]])
    with pytest.raises(ValueError, match='for 2-D images, set planes="xy"'):
        segmenter(gv.FusedTexture()).fit([VOLUME[16]], [PAINT[16]])


def test_paint_may_be_a_file_and_a_missing_one_is_no_class(tmp_path):
    gv.write(tmp_path / "paint.nrrd", PAINT)
    for paint in (str(tmp_path / "paint.nrrd"), gv.read(tmp_path / "paint.nrrd")):
        assert set(segmenter().training_set([VOLUME], [paint]).examples.labels) == {2, 5, 7}
    with pytest.raises(FileNotFoundError):
        segmenter().fit([VOLUME, VOLUME], [PAINT, "piant.nii.gz"])


def test_a_scan_on_disk_gives_the_same_classes(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 20_000)
    np.save(tmp_path / "a.npy", VOLUME[:24, :40])
    (expected,) = fitted.predict([VOLUME[:24, :40]])
    monkeypatch.setattr(fitted.estimator_[0], "max_memory", "1MB")
    (found,) = fitted.predict([tmp_path / "a.npy"])
    assert paging.map_of(found) is not None
    assert_array_equal(found, expected)


def test_resampled_patches_give_classes_on_the_scans_own_grid():
    both = make_union(gv.GLCM3D(resample=1), gv.TreeLBP3D(resample=1, max_leaves=32))
    thick = np.s_[::2]
    scan = gv.Volume(VOLUME[thick], spacing=(2, 1, 1))
    (classes,) = segmenter(both).fit([scan], [PAINT[thick]]).predict([scan])
    assert (classes == TRUTH[thick])[CLEAR[thick]].mean() >= 0.95


def test_a_patch_with_nan_features_is_not_learned_from():
    holed, paint = VOLUME.astype(float), PAINT.copy()
    holed[:, :40], holed[16, 3, 24], paint[:, :40], paint[16, 3, 24] = np.nan, 128, 0, 2
    examples = segmenter(n_patches=200).training_set([holed], [paint]).examples
    assert min(patch.box[1].start for patch in examples.samples) == 32


def test_an_unknown_texture_is_0(tmp_path):
    model = gv.Segmenter(gv.OpenSetClassifier(segmenter().estimator), 16, n_patches=60)
    gv.save(model.fit([VOLUME], [PAINT]), tmp_path / "m.gvx")
    noise = np.random.default_rng(0).integers(0, 256, (16, 32, 32))
    assert not gv.load(tmp_path / "m.gvx").predict([noise])[0].any()


@pytest.mark.cuda
def test_descriptors_may_be_on_different_backends():
    both = make_union(*(gv.IBSITexture(families="stats", backend=b) for b in ("numpy", "cuda")))
    scans = [VOLUME[:16, :16, :32], VOLUME[:16, :16, :32] // 2]
    model = segmenter(both, n_patches=4).fit(scans, [1, 2])
    assert_array_equal(np.unique(model.predict(scans[1:])), [2])


def test_whole_scans_may_be_the_classes():
    scans = [VOLUME[:, :, :48], VOLUME[:, :, 96:]]
    model = segmenter(gv.GLCM3D(value_range=(0, 255))).fit(scans, ["fine", "clouds"])
    assert dict(zip(model.classes_, model.codes_, strict=True)) == {"clouds": 1, "fine": 2}
    assert (model.predict([scans[0][:20]])[0] == 2).mean() > 0.95


def test_no_split_has_overlapping_patches_on_both_sides():
    examples = segmenter().training_set([VOLUME], [PAINT]).examples
    classes, labels = np.unique(examples.labels, return_inverse=True)
    splits, method, _ = Splitting().of_patches(labels, classes, None, examples.places)
    assert (len(splits), method) == (
        5,
        "each of 5 spatial blocks held out in turn, with no overlap",
    )

    def covered(patches):
        seen = np.zeros(VOLUME.shape, bool)
        for number in patches:
            seen[examples.samples[number].box] = True
        return seen

    for train, test in splits:
        assert not (covered(train) & covered(test)).any()
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(labels)))


def test_evaluate_splits_a_segmenters_patches_and_a_tables():
    assert gv.evaluate(segmenter(), [VOLUME], [PAINT]).accuracy >= 0.95
    two = gv.evaluate(segmenter(n_patches=20), [VOLUME, VOLUME[::-1]], [PAINT, PAINT[::-1]])
    assert two.method.startswith("each of 2 scans held out")
    table = gv.extract(gv.Volume(VOLUME[:16], TRUTH[:16]), "glcm", patch=16, step=(16, 8, 16))
    assert "spatial blocks" in gv.evaluate(gv.classifier(), table, "mask_label").method


def test_paint_that_is_all_in_one_place_cannot_be_validated():
    paint = PAINT.copy()
    paint[20:], paint[:, 20:] = 0, 0
    with pytest.raises(blocks.NoSplit, match="more than a patch apart"):
        gv.evaluate(segmenter(), [VOLUME], [paint])


@pytest.mark.parametrize(
    ("model", "paint", "message"),
    [
        (segmenter(), None, "sample 0: it needs a class, or a mask"),
        (segmenter(), [0 * PAINT], "nothing is painted"),
        (segmenter(), [PAINT == 2], "two classes or more"),
        (segmenter(), [PAINT[1:]], "the mask has shape"),
        (segmenter(), [np.arange(PAINT.size).reshape(PAINT.shape)], "more than 255 painted"),
        (segmenter(), PAINT, "1 scans, but y has 48"),
        (segmenter(step=17), [PAINT], "leaves gaps"),
        (gv.Segmenter(gv.classifier()), [PAINT], "starts with a descriptor"),
        (segmenter(make_union(gv.GLCM3D(), gv.GLCM3D(outliers=3))), [PAINT], "must agree"),
    ],
)
def test_refusals(model, paint, message):
    with pytest.raises(ValueError, match=message):
        model.fit([VOLUME], paint)
