"""Several descriptors in one table have the values that each gives alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_union

import gpuvoltex as gv
from gpuvoltex.regions import preprocessing
from tests.volumes import blob, smooth

SHAPE = 14, 30, 34
LABELS = (1 + np.indices(SHAPE)[2] // 4) * blob(SHAPE)
SCAN = gv.Volume(smooth(SHAPE), LABELS, spacing=(2, 1, 1))
PREPROCESSING = [
    {},
    {"resample": 1.3},
    {"resample": 1.5, "interpolation": "cubic", "round_values": True, "outliers": 1},
    {"resegment": (50, None)},
]

pytestmark = pytest.mark.filterwarnings("ignore::gpuvoltex.TextureWarning")


def assert_as_alone(source, descriptors, **options):
    table = gv.extract(source, descriptors, **options)
    alone = [gv.extract(source, one, **options) for one in descriptors]
    columns = [t.attrs["gpuvoltex"]["features"] for t in (table, *alone)]
    expected = np.hstack([t[names] for t, names in zip(alone, columns[1:], strict=True)])
    assert np.isfinite(expected).any()
    assert_array_equal(table[columns[0]], expected)
    return table, columns[0]


@pytest.mark.parametrize("steps", PREPROCESSING, ids=str)
@pytest.mark.parametrize("masked", [True, False])
def test_the_same_preprocessing(steps, masked):
    scan = SCAN if masked else gv.Volume(SCAN.array, spacing=SCAN.spacing)
    descriptors = [gv.IBSITexture(**steps), gv.FusedTexture(**steps)]
    _, columns = assert_as_alone(scan, descriptors)
    assert columns == [name for one in descriptors for name in one.get_feature_names_out()]


def test_different_preprocessing_and_grey_scales(backend):
    ibsi = gv.IBSITexture(families=["glszm", "stats"], resample=1.5, bin_width=9, backend=backend)
    scan = gv.Volume(SCAN.array, LABELS * (LABELS < 5), spacing=SCAN.spacing)
    table, _ = assert_as_alone(scan, [ibsi, gv.GLCM3D(percentiles=(5, 95), backend=backend)])
    assert set(table.spacing_z) == {2}


@pytest.mark.parametrize("options", [{"patch": 16}, {"common_range": (2, 98)}], ids=str)
def test_patches_and_a_common_range(options):
    assert_as_alone(SCAN, [gv.IBSITexture(), gv.IGLCM3D()], **options)
    with pytest.raises(ValueError, match="must resample, round and resegment alike"):
        gv.extract(SCAN, [gv.IBSITexture(resample=1), gv.IGLCM3D()], **options)


def test_a_scan_is_read_and_resampled_once(monkeypatch):
    calls = []
    for kind, name in (preprocessing, "resampled"), (gv.cohort.jobs.Job, "load"):
        original = getattr(kind, name)
        monkeypatch.setattr(
            kind, name, lambda *given, f=original: calls.append(f.__name__) or f(*given)
        )
    scan = gv.Volume(SCAN.array, LABELS > 0, spacing=SCAN.spacing)
    gv.extract(scan, [gv.IBSITexture(resample=1.5), gv.IGLCM3D(resample=1.5)])
    assert calls == ["load", "resampled"]


def test_columns_that_would_clash_are_named_as_in_a_union():
    pair = gv.GLCM3D(levels=8), gv.GLCM3D()
    _, columns = assert_as_alone(SCAN, pair)
    assert (columns[0], columns[28]) == ("glcm__glcm_energy_d1_mean", "glcm_2__glcm_energy_d1_mean")
    assert list(gv.extract(SCAN, make_union(*pair)))[-56:] == columns


def test_one_that_fails_leaves_the_others_their_values():
    with pytest.warns(gv.TextureWarning, match="ibsi: bin_width=1000 puts"):
        table = gv.extract([SCAN.array, "missing.nii"], [gv.IBSITexture(bin_width=1000), "lbp2d"])
    assert table.extraction_status[0].startswith("ibsi: bin_width=1000")
    assert table.filter(like="cm_").isna().all(axis=None)
    assert_array_equal(table.filter(like="lbp_z")[:1], gv.LBP2D().transform([SCAN.array]))
    assert table.voxel_count.isna().tolist() == [False, True]


def test_a_rerun_names_the_descriptor_whose_setting_changed(scans, tmp_path):
    first = gv.extract(scans, "glcm,ibsi", out=tmp_path / "t.csv")
    assert gv.extract(scans, ["glcm", "ibsi"], out=tmp_path / "t.csv").equals(first)
    with pytest.raises(ValueError, match=r"ibsi\.levels was 32 and is now 8"):
        gv.extract(scans, ["glcm", gv.IBSITexture(levels=8)], out=tmp_path / "t.csv")


@pytest.mark.parametrize("wrong", [[], [gv.GLCM3D(), gv.classifier()], gv.GLCM3D])
def test_what_is_no_descriptor_is_refused(wrong):
    with pytest.raises(TypeError, match="expected a descriptor"):
        gv.extract(SCAN, wrong)
