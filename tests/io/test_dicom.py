import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import dcmread, uid

import gpuvoltex as gv
from tests.io import writers
from tests.io.writers import item
from tests.volumes import smooth

ARRAY = smooth((6, 7, 8)).astype(np.int16)


def test_a_shuffled_series_with_a_slope_for_each_slice(tmp_path):
    writers.series(tmp_path, ARRAY, lambda z: {"RescaleSlope": 0.5 + z, "RescaleIntercept": -1024})
    (tmp_path / "README").write_text("stray")
    shutil.copy(tmp_path / "2", tmp_path / "2 (copy)")
    writers.dicom(tmp_path / "contours.dcm", None, Modality="RTSTRUCT")
    volume = gv.read(tmp_path)
    assert_array_equal(volume.array, ARRAY * (0.5 + np.arange(6))[:, None, None] - 1024)
    assert_allclose(volume.affine, writers.LPS[:, [2, 1, 0, 3]])


def test_a_sagittal_series_is_the_same_scan(tmp_path):
    for x in range(8):
        place = [writers.ORIGIN[0] + 0.5 * x, writers.ORIGIN[1], writers.ORIGIN[2] + 15]
        tags = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "PixelSpacing": [3, 0.8]}
        writers.dicom(tmp_path / f"{x}.dcm", ARRAY[::-1, :, x], ImagePositionPatient=place, **tags)
    volume = gv.read(tmp_path)
    assert_array_equal(volume.array, ARRAY)
    assert_allclose(volume.affine, writers.LPS[:, [2, 1, 0, 3]])


def test_compressed_frames_out_of_order_with_their_own_scaling(tmp_path):
    order = [3, 0, 5, 1, 4, 2]
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2 * z])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=z)],
        )
        for z in order
    ]
    header = dcmread(
        writers.dicom(tmp_path / "a.dcm", ARRAY[order], PerFrameFunctionalGroupsSequence=groups)
    )
    header.compress(uid.RLELossless, encoding_plugin="pydicom")
    header.save_as(tmp_path / "a.dcm")
    volume = gv.read(tmp_path / "a.dcm")
    assert_array_equal(volume.array, ARRAY + np.arange(6)[:, None, None])
    assert volume.spacing == (2, 0.8, 0.5)


def test_a_dose_grid_is_scaled(tmp_path):
    tags = {"DoseGridScaling": 0.01, "GridFrameOffsetVector": [-4 * z for z in range(6)]}
    volume = gv.read(
        writers.dicom(tmp_path / "a.dcm", ARRAY, ImagePositionPatient=[0, 0, 0], **tags)
    )
    assert_allclose(volume.array, ARRAY[::-1] / 100)
    assert volume.spacing[0] == 4


def test_padding_lies_outside_the_region(tmp_path):
    padded = ARRAY.copy()
    padded[:, :2] = -2000
    writers.series(
        tmp_path, padded, lambda z: {"PixelPaddingValue": -2000, "RescaleIntercept": -1024}
    )
    assert_array_equal(gv.GLCM3D().transform([tmp_path]), gv.GLCM3D().transform([ARRAY[:, 2:]]))


def test_repeated_positions_are_time_points(tmp_path):
    for moment in range(2):
        writers.series(
            tmp_path,
            ARRAY + moment,
            lambda z, t=moment: {"InstanceNumber": 10 * t + z},
            f"{-moment}_",
        )
    with pytest.raises(ValueError, match="time 2"):
        gv.read(tmp_path)
    assert_array_equal(gv.read(tmp_path, time=1).array, ARRAY + 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ImagePositionPatient": [-20, 11, 25.5]}, "gap of 6 mm from 13.5 to 19.5"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "mixed orientations"),
        ({"PixelSpacing": [1, 1]}, "mixed pixel sizes"),
        (
            {"SeriesInstanceUID": "1.2.4", "SeriesDescription": "scout"},
            r"1\.2\.4 \(scout, 1 files\)",
        ),
    ],
)
def test_what_is_not_one_grid_is_refused(tmp_path, change, message):
    writers.series(tmp_path, ARRAY, lambda z: change if z == 3 else {})
    with pytest.raises(ValueError, match=message):
        gv.read(tmp_path)


def test_one_of_several_series_can_be_chosen(tmp_path):
    writers.series(tmp_path, ARRAY)
    writers.series(tmp_path, ARRAY + 1, lambda z: {"SeriesInstanceUID": "1.2.4"}, "b")
    assert_array_equal(gv.read(tmp_path, dataset="1.2.4").array, ARRAY + 1)


@pytest.mark.parametrize("kept", [0, 60, 200, 400, -20])
def test_a_damaged_last_slice_is_not_dropped_in_silence(tmp_path, kept):
    for z in range(6):
        last = writers.dicom(tmp_path / f"{z}.dcm", ARRAY[z], ImagePositionPatient=[0, 0, z])
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(ValueError, match=tmp_path.name):
        gv.read(tmp_path)


def test_the_ct_phantom_gives_the_same_features_from_dicom(data, ct_phantom):
    folder = data / "ibsi1_ct_phantom"
    from_dicom = gv.read(folder / "dicom" / "image", folder / "nifti" / "mask" / "mask.nii.gz")
    first, second = gv.FusedTexture().transform([from_dicom, ct_phantom])
    assert_array_equal(first, second)
    contoured = gv.read(folder / "dicom" / "image", folder / "dicom" / "mask")
    assert_array_equal(contoured.mask != 0, ct_phantom.mask)
    assert np.count_nonzero(contoured.mask) == 125_256
    resampling = gv.IBSITexture(resample=2)
    assert_array_equal(*resampling.transform([contoured, ct_phantom]))


def test_a_public_pet_series_equals_its_conversion(data):
    ours = gv.read(data / "formats" / "dicom" / "pet_series", convert=False)
    theirs = gv.read(data / "formats" / "dicom" / "pet_series_expected" / "PET_image.nii.gz")
    assert_allclose(ours.array, theirs.array, rtol=1e-6)
    assert_allclose(ours.affine, theirs.affine, atol=1e-4)
