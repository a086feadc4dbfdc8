"""What is written is checked with the formats' own libraries."""

from itertools import permutations
from unittest import mock

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex.core import paging

STORED = np.random.default_rng(0).random((5, 6, 7), np.float32)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_map_lies_on_the_grid_of_its_scans_file(order, suffix, tmp_path):
    image, turn = sitk.GetImageFromArray(STORED), 0.2
    tilt = np.array([[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    image.SetDirection((tilt[:, order] * [1, -1, 1]).ravel())
    image.SetSpacing((0.5, 0.75, 3))
    image.SetOrigin((10, -20, 30))
    sitk.WriteImage(image, tmp_path / "scan.mha")
    scan = gv.read(tmp_path / "scan.mha")
    gv.write(tmp_path / f"map{suffix}", 2 * scan.array, like=scan)
    written = sitk.ReadImage(tmp_path / f"map{suffix}")
    assert_array_equal(sitk.GetArrayFromImage(written), 2 * STORED)
    for part in ("GetDirection", "GetSpacing", "GetOrigin"):
        assert_allclose(getattr(written, part)(), getattr(image, part)(), atol=1e-5)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".TIF"])
@pytest.mark.parametrize("dtype", [bool, "i1", ">i2", "u4", "f2", "f8"])
@pytest.mark.parametrize("shape", [(3, 4, 3), (4, 5)])
def test_values_and_voxel_size_come_back(shape, dtype, suffix, tmp_path):
    array = (np.random.default_rng(0).integers(0, 3, shape)).astype(dtype)
    gv.write(tmp_path / f"a{suffix}", array, gv.Volume(array, spacing=(0.002, 0.5, 3)))
    back = gv.read(tmp_path / f"a{suffix}")
    assert_array_equal(back.array.reshape(shape), array)
    assert_allclose(back.spacing, (0.002, 0.5, 3), rtol=1e-6)


def test_nan_and_a_turned_volume_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 50)
    stored = np.where(STORED > 0.8, np.nan, STORED)
    nibabel.save(nibabel.Nifti1Image(stored, np.eye(4)[[2, 0, 1, 3]]), tmp_path / "scan.nii")
    scan = gv.read(tmp_path / "scan.nii")
    np.save(tmp_path / "map.npy", scan.array)
    for name in ("map.nii", "map.tif"):
        gv.write(tmp_path / name, np.load(tmp_path / "map.npy", "r"), scan)
    assert_array_equal(nibabel.load(tmp_path / "map.nii").get_fdata(), stored)
    assert_array_equal(tifffile.imread(tmp_path / "map.tif"), stored.T)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("a.png", STORED, "a volume is written as .nii.gz"),
        ("a.nii", STORED[1:], "but like has"),
        ("a.nii", STORED[None], "one volume"),
        ("a.tif", STORED.astype(int), "no 64-bit integers"),
    ],
)
def test_a_refusal_leaves_no_file(name, array, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        gv.write(tmp_path / name, array, gv.Volume(STORED))
    assert not list(tmp_path.iterdir())


def test_the_preview_reads_a_map_on_disk_a_slab_at_a_time(tmp_path, monkeypatch):
    values = np.random.default_rng(0).random((12, 10, 10), np.float32)
    np.save(tmp_path / "map.npy", values)
    swept = mock.Mock(wraps=paging.sweep)
    monkeypatch.setattr("gpuvoltex.io.preview.sweep", swept)
    monkeypatch.setattr(paging, "PIECE_VOXELS", 300)
    on_disk, in_memory = (
        gv.preview(gv.Volume(values), own).axes[1].images[1].get_array()
        for own in (np.load(tmp_path / "map.npy", "r"), values)
    )
    assert_array_equal(on_disk, in_memory)
    assert sum(paging.is_paged(*call.args) for call in swept.call_args_list) == 3


def test_the_preview_shows_three_planes_through_the_region():
    values, mask = np.indices((20, 30, 40))[0] * 10.0, np.zeros((20, 30, 40), bool)
    mask[12:15, 5:9, 20:30], mask[13, 7, 19] = True, True
    values[0] = 1e6
    volume = gv.Volume(values, mask, (2, 1, 1))
    figure = gv.preview(volume, {"$a$": 2 * values, "classes": mask * 3})
    titled = {axes.get_title(): axes for axes in figure.axes}
    scan = titled["z 13, y 7, x 24"]
    pixels = scan.images[0].get_array()
    assert set(pixels[:, 0].compressed()) == {130}, "the axial plane comes first"
    assert np.all(np.diff(pixels[:, -1].compressed()) <= 0), "the head is upwards"
    assert scan.images[0].get_clim() == (115, 145), "the greys suit the region"
    assert (len(scan.collections), scan.artists[0].txt_label.get_text()) == (1, "5 mm")
    assert_array_equal(titled["$a$"].images[1].get_array(), 2 * pixels)
    assert [text.get_text() for text in titled["classes"].get_legend().texts] == ["3"]
