from itertools import product

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex.cohort import checkpoint
from tests.volumes import blob, smooth

SHAPE = 12, 21, 24
VOLUME = smooth(SHAPE) + np.arange(24)
CORNER = ["patch_z", "patch_y", "patch_x"]


def boxes(table, side):
    return [tuple(slice(at, at + side) for at in corner) for corner in table[CORNER].to_numpy()]


def features(table):
    return table[table.attrs["gpuvoltex"]["features"]].to_numpy()


@pytest.mark.parametrize("kind", [gv.GLCM3D, gv.FusedTexture, gv.IBSITexture])
def test_each_patch_is_a_volume_on_the_scans_grey_scale(kind):
    table = gv.extract([VOLUME], kind(percentiles=(2, 98)), patch=10, step=7)
    assert table[CORNER].to_numpy().tolist() == list(
        map(list, product([0, 2], [0, 7, 11], [0, 7, 14]))
    )
    scale = table.lo[0], table.hi[0]
    assert_allclose(scale, np.percentile(VOLUME, [2, 98]))
    assert_array_equal(
        features(table),
        kind(value_range=scale).transform([VOLUME[box] for box in boxes(table, 10)]),
    )
    assert_array_equal(table.centroid_x, table.patch_x + 4.5)


@pytest.mark.filterwarnings("ignore::gpuvoltex.core.errors.TextureWarning")
@pytest.mark.parametrize("holed", [False, True])
def test_each_label_in_each_patch_has_a_row(holed, backend):
    labels = blob(SHAPE) * (3 + (np.arange(24) > 14))
    labels[:, :11, :12] = 0
    volume = np.where(holed & (VOLUME < 50), np.nan, VOLUME)
    descriptor = gv.IGLCM3D(levels=4, distances=[1], backend=backend)
    table = gv.extract(gv.Volume(volume, labels), descriptor, patch=(12, 11, 12))
    assert table[["patch_y", "patch_x", "mask_label"]].to_numpy().tolist() == [
        [0, 12, 3], [0, 12, 4], [10, 0, 3], [10, 12, 3], [10, 12, 4]
    ]  # fmt: skip
    descriptor.value_range = np.nanmin(volume[labels > 0]), np.nanmax(volume[labels > 0])
    for row, found in zip(table.itertuples(), features(table), strict=True):
        box = np.s_[:, row.patch_y : row.patch_y + 11, row.patch_x : row.patch_x + 12]
        assert_array_equal(
            found, descriptor.transform([gv.Volume(volume[box], labels[box] == row.mask_label)])[0]
        )


def test_a_quiet_patch_is_no_fault_but_a_hot_voxel_in_the_scan_is_warned_of():
    volume = VOLUME.copy()
    volume[:, :, :12] /= 1000
    assert set(gv.extract([volume], gv.GLCM3D(bin_width=10), patch=12).extraction_status) == {"ok"}
    volume[0, 0, 0] = 1e6
    with pytest.warns(gv.TextureWarning, match="^sample 0: .* clipped as strays"):
        table = gv.extract([volume], "glcm", patch=12)
    assert table.extraction_cautions.str.contains("1 voxel").all()
    assert table.hi.max() <= VOLUME.max()


def test_patches_are_cut_after_resampling_and_to_a_small_scan():
    scan = gv.Volume(VOLUME, np.ones(SHAPE), spacing=(1, 2, 2))
    table = gv.extract(scan, gv.GLCM3D(resample=1), patch=24)
    assert table.voxel_count.tolist() == [12 * 24 * 24] * 4


def test_a_scan_with_many_patches_is_saved_resumed_and_streamed(tmp_path, monkeypatch, computed):
    monkeypatch.setattr(checkpoint, "_ROWS_IN_A_RECORD", 5)
    np.save(tmp_path / "a.npy", VOLUME)
    settings = {"patch": 6, "out": tmp_path / "t.csv", "max_memory": "200kB"}
    for _ in range(2):
        table = gv.extract(tmp_path / "a.npy", "glcm", **settings)
    assert computed == ["a.npy"]
    expected = gv.GLCM3D(value_range=(VOLUME.min(), VOLUME.max()))
    assert_array_equal(features(table), expected.transform([VOLUME[b] for b in boxes(table, 6)]))
    assert pandas.read_csv(tmp_path / "t.csv")[CORNER].shape == (32, 3)
    with pytest.raises(ValueError, match=r"step was \[6, 6, 6\] and is now \[3, 3, 3\]"):
        gv.extract(tmp_path / "a.npy", "glcm", step=3, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"step": 4}, "it needs patch"), ({"patch": 0}, "at least 1"), ({"patch": (4, 4)}, "z, y, x")],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        gv.extract([VOLUME], "glcm", **settings)
