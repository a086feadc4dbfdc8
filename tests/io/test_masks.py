import nibabel
import numpy as np
import pytest
import SimpleITK
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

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


@pytest.mark.parametrize("affine", [_moved(x=0.5), _moved(scale=1.1)])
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
    stripped = writers.nrrd_file(tmp_path / "stripped.nrrd", (ARRAY * (MASK > 0)).T)
    refusals = {
        "grey values of a scan": stripped,
        "mask equals the image": writers.nrrd_file(tmp_path / "same.nrrd", ARRAY.T),
        "not whole labels": writers.nifti(tmp_path / "soft.nii", MASK.T / 4),
    }
    for message, mask in refusals.items():
        with pytest.raises(ValueError, match=message):
            gv.read(image, mask)


@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize(("shift", "share"), [(4, "[1-9].*"), (40, "100")])
def test_a_region_outside_the_image_is_refused_with_its_share(
    tmp_path, image, resample, shift, share
):
    mask = writers.nifti(tmp_path / "mask.nii", MASK.T, _moved(z=shift))
    with pytest.raises(ValueError, match=f"{share}% of the region lies outside.*Image: .*Mask: "):
        gv.read(image, mask, resample_mask=resample)


@pytest.mark.parametrize("resample", [False, True])
def test_an_identity_affine_never_moves_a_mask(tmp_path, resample):
    placed = np.eye(4)
    placed[:3, 3] = 1, 2, 0
    image = writers.nifti(tmp_path / "a.nii", ARRAY.T, placed)
    with pytest.raises(ValueError, match="identity affine"):
        gv.read(image, writers.nifti(tmp_path / "m.nii", MASK.T, np.eye(4)), resample_mask=resample)


def _drawn_on(itk_image, path):
    drawn = SimpleITK.GetImageFromArray(MASK)
    drawn.CopyInformation(itk_image)
    SimpleITK.WriteImage(drawn, path)
    return path


@pytest.mark.parametrize("resample", [False, True])
def test_a_mask_that_fits_either_form_of_a_nifti_stays_on_its_voxels(tmp_path, resample):
    scanner, registered = np.diag([1.0, 1, 2, 1]), np.diag([1.0, 1, 2, 1])
    scanner[:3, 3], registered[:3, 3] = (5, 5, 6), (7, 4, 8)
    stored = nibabel.Nifti1Image(ARRAY.T, None)
    stored.set_qform(scanner, "scanner")
    stored.set_sform(registered, "aligned")
    stored.to_filename(tmp_path / "a.nii")
    nibabel.Nifti1Image(MASK.T, registered).to_filename(tmp_path / "by_sform.nii")
    for mask in (
        _drawn_on(SimpleITK.ReadImage(tmp_path / "a.nii"), tmp_path / "itk.nrrd"),
        tmp_path / "by_sform.nii",
    ):
        volume = gv.read(tmp_path / "a.nii", mask, resample_mask=resample)
        assert volume.array[volume.mask > 0].sum() == ARRAY[MASK > 0].sum()
    gv.write(tmp_path / "map.nii", volume.array, volume)
    written = nibabel.load(tmp_path / "map.nii")
    assert_array_equal([written.get_qform(), written.get_sform()], [scanner, registered])
    assert_array_equal(written.dataobj, ARRAY.T)


def test_a_tilted_ct_keeps_its_mask_its_volume_and_its_place(tmp_path):
    cosine, sine, folder = 0.965926, 0.258819, tmp_path / "ct"
    folder.mkdir()
    tilt = {"ImageOrientationPatient": [1, 0, 0, 0, cosine, -sine]}
    files = [
        writers.dicom(folder / f"{z}.dcm", ARRAY[z], ImagePositionPatient=[0, 0, 2 * z], **tilt)
        for z in range(8)
    ]
    volume = gv.read(folder, _drawn_on(SimpleITK.ReadImage(files), tmp_path / "itk.nrrd"))
    assert_array_equal(volume.mask, MASK)
    assert volume.spacing == pytest.approx((2 * cosine, 0.8, 0.5), rel=1e-5)
    gv.write(tmp_path / "map.nii", volume.array, volume)
    corner = nibabel.load(tmp_path / "map.nii").affine @ [0, 9, 7, 1]
    assert corner[:3] == pytest.approx([0, -7.2 * cosine, 14 - 7.2 * sine], abs=1e-4)
    assert_array_equal(
        gv.read(
            folder, writers.nifti(tmp_path / "true.nii", MASK.T, volume.affine[:, [2, 1, 0, 3]])
        ).mask,
        MASK,
    )


def test_pictures_as_masks(tmp_path):
    grey, labels = smooth((1, 40, 50))[0].astype(np.uint8), np.zeros((40, 50), np.uint8)
    labels[5:18, 7:21], labels[22:35, 30:44] = 1, 2
    Image.fromarray(grey).save(tmp_path / "a.png")
    indexed = Image.fromarray(labels)
    indexed.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    indexed.save(tmp_path / "indexed.png")
    assert_array_equal(gv.read(tmp_path / "a.png", tmp_path / "indexed.png").mask[0], labels)
    Image.fromarray((labels == 1) * np.uint8(255)).save(tmp_path / "blurred.jpg")
    with pytest.raises(ValueError, match="JPEG's compression"):
        gv.read(tmp_path / "a.png", tmp_path / "blurred.jpg")


def _ome_zarr(path, array, scale=(1, 1, 1), shift=(0, 0, 0)):
    group = zarr.create_group(path)
    group.create_array("0", data=array)
    steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]
    axes = [{"name": name, "unit": "micrometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": steps}
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": [level]}]}
    return path


def test_an_ome_zarr_mask_is_aligned_or_refused(tmp_path):
    image = _ome_zarr(tmp_path / "a.zarr", ARRAY, (2, 1, 1))
    cropped = _ome_zarr(tmp_path / "b.zarr", MASK[2:, 3:], (2, 1, 1), (4, 3, 0))
    assert_array_equal(gv.read(image, cropped).mask, MASK)
    with pytest.raises(ValueError, match=r"Image: .*Mask: "):
        gv.read(image, _ome_zarr(tmp_path / "c.zarr", MASK, (2, 0.5, 0.5)))
