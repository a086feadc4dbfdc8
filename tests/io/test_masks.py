import nrrd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests.io import writers
from tests.volumes import blob, smooth

ARRAY = smooth((8, 10, 12)).astype(np.int16)
MASK = np.zeros(ARRAY.shape, np.uint8)
MASK[2:6, 3:9, 4:10] = 3 * blob((4, 6, 6))


@pytest.fixture
def image(tmp_path):
    return writers.nifti(tmp_path / "image.nii.gz", *writers.stored_as(ARRAY, flips=(0, 1)))


def _moved(x=0.0, y=0.0, z=0.0, scale=1.0):
    return writers.LPS @ np.array([[scale, 0, 0, x], [0, 1, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])


@pytest.mark.parametrize(
    "stored",
    [
        writers.stored_as(MASK, affine=_moved(x=1e-3, z=-1e-3)),
        writers.stored_as(MASK, (2, 0, 1), (0, 2)),
        writers.stored_as(MASK[2:6, 3:9, 4:], flips=(1,), affine=_moved(4, 3, 2)),
        writers.stored_as(np.pad(MASK, 2), affine=_moved(-2, -2, -2)),
        writers.stored_as(MASK * np.float32(2.99995 / 3)),
    ],
    ids=["rounded", "turned", "cropped", "padded", "nearly whole"],
)
def test_a_mask_on_the_same_grid_is_aligned_exactly(tmp_path, image, stored):
    assert_array_equal(
        gv.read(image, writers.nrrd_file(tmp_path / "mask.nrrd", *stored)).mask, MASK
    )


@pytest.mark.parametrize("affine", [_moved(x=0.5), _moved(scale=1.1), _moved(z=5)])
def test_any_other_geometry_is_refused_with_both_shown(tmp_path, image, affine):
    with pytest.raises(
        ValueError, match=r"mask\.nii: .*Image: shape .*Mask: shape .*resample_mask"
    ):
        gv.read(image, writers.nifti(tmp_path / "mask.nii", MASK.T, affine))


def test_resample_mask_takes_the_nearest_label(tmp_path, image):
    coarse = writers.nifti(tmp_path / "mask.nii", MASK[:, :, ::2].T, _moved(x=0.5, scale=2))
    assert_array_equal(
        gv.read(image, coarse, resample_mask=True).mask, MASK[:, :, ::2].repeat(2, axis=2)
    )


def test_a_mask_with_no_geometry_fits_only_an_image_that_was_not_turned(tmp_path, image):
    np.save(tmp_path / "mask.npy", MASK)
    plain = writers.nifti(tmp_path / "plain.nii", ARRAY.T)
    assert_array_equal(gv.read(plain, tmp_path / "mask.npy").mask, MASK)
    assert_array_equal(gv.read(image, MASK).mask, MASK)
    with pytest.raises(ValueError, match="no orientation"):
        gv.read(image, tmp_path / "mask.npy")


def test_what_is_not_a_label_map_is_refused_by_name(tmp_path, image):
    nrrd.write(str(tmp_path / "a.seg.nrrd"), np.array([MASK.T] * 2), {"Segment0_ID": "tumour"})
    refusals = {
        "layered .seg.nrrd.*labelmap": tmp_path / "a.seg.nrrd",
        "RTSTRUCT.*convert": writers.dicom(tmp_path / "rs.dcm", None, Modality="RTSTRUCT"),
        "DICOM SEG.*convert": writers.dicom(tmp_path / "seg.dcm", MASK, Modality="SEG"),
        "mask equals the image": writers.nrrd_file(tmp_path / "same.nrrd", ARRAY.T),
        "not whole labels": writers.nifti(tmp_path / "soft.nii", MASK.T / 4),
    }
    for message, mask in refusals.items():
        with pytest.raises(ValueError, match=message):
            gv.read(image, mask)
