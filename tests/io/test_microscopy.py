"""Files as microscopes and their programs write them."""

import json

import h5py
import imagecodecs
import mrcfile
import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gpuvoltex as gv
from tests.io import writers
from tests.volumes import smooth

ARRAY = smooth((5, 12, 13)).astype(np.int16)
DEEP = ARRAY[0].astype(np.uint16) * 34


@pytest.mark.parametrize("place", [0.3, 0.6, 0.95])
def test_a_damaged_compressed_metaimage_is_refused(tmp_path, place):
    file = writers.metaimage(tmp_path / "a.mha", smooth((30, 30, 30)).astype(np.int16))
    content = bytearray(file.read_bytes())
    content[int(place * len(content))] ^= 4
    file.write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.mha"):
        gv.read(file)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_detached_metaimage_as_itk_writes_it(tmp_path, dtype, compressed):
    SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(ARRAY.astype(dtype)), tmp_path / "a.mhd", compressed
    )
    assert_array_equal(gv.read(tmp_path / "a.mhd").array, ARRAY.astype(dtype), strict=True)


def _nrrd(path, fields, data):
    path.write_bytes(
        f"NRRD0005\ntype: short\nendian: little\nencoding: raw\n{fields}\n\n".encode()
        + data.tobytes()
    )
    return path


@pytest.mark.parametrize(
    ("unit", "size"),
    [("µm", 1e-3), ("micrometre", 1e-3), ("nm", 1e-6), ("m", 1e3), ("furlong", None)],
)
def test_the_units_of_nrrd(tmp_path, unit, size):
    units, spacing = f'"{unit}" ' * 3, size and pytest.approx((2 * size, size, size))
    in_space = "dimension: 3\nsizes: 13 12 5\nspace dimension: 3\n"
    in_space += "space directions: (1,0,0) (0,1,0) (0,0,2)"
    assert (
        gv.read(_nrrd(tmp_path / "a.nrrd", f"{in_space}\nspace units: {units}", ARRAY)).spacing
        == spacing
    )
    timed = "dimension: 4\nsizes: 13 12 5 2\nkinds: domain domain domain time\n"
    timed += f'spacings: 1 1 2 9\nunits: {units}"s"'
    volume = gv.read(_nrrd(tmp_path / "b.nrrd", timed, np.array([ARRAY, ARRAY + 1])), time=1)
    assert_array_equal(volume.array, ARRAY + 1)
    assert volume.spacing == spacing


@pytest.mark.parametrize(
    ("pattern", "axis"),
    [
        ("img_z{z:02}_ch{n:02}", "channel"),
        ("T{n}_Z{z}", "time"),
        ("a_c{n}_{z:03}", "channel"),
        ("s_{n}_{z}", None),
    ],
)
def test_a_file_for_each_plane_and_channel_or_time(tmp_path, pattern, axis):
    for n, z in np.ndindex(2, 5):
        tifffile.imwrite(tmp_path / f"{pattern.format(z=z, n=n)}.tif", ARRAY[z] + n)
    with pytest.raises(ValueError, match="its axes are"):
        gv.read(tmp_path)
    picked = {axis: 1} if axis else {"channel": 1, "axes": "czyx"}
    assert_array_equal(gv.read(tmp_path, **picked).array, ARRAY + 1)


def test_pictures_are_a_stack_that_is_named_or_else_a_sample_each(tmp_path, caplog):
    for z, plane in enumerate(ARRAY):
        Image.fromarray(plane.astype(np.uint8)).save(tmp_path / f"subject{z}.png")
    flat = gv.GLCM3D(planes="xy")
    assert len(gv.extract(tmp_path, flat)) == 1
    assert f"{tmp_path}: the pictures of each folder are taken for one stack" in caplog.text
    assert_array_equal(
        gv.extract(tmp_path, flat, stack=False).filter(like="glcm"), flat.transform(list(ARRAY))
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("colour.png", lambda: imagecodecs.png_encode(np.dstack([DEEP] * 3))),
        ("alpha.png", lambda: imagecodecs.png_encode(np.dstack([DEEP, DEEP * 0 + 65535]))),
        ("twelve.pgm", lambda: b"P5 13 12 4095\n" + DEEP.astype(">u2").tobytes()),
    ],
)
def test_pictures_give_their_stored_values(tmp_path, name, content):
    (tmp_path / name).write_bytes(content())
    assert_array_equal(gv.read(tmp_path / name).array[0], DEEP)


def test_hdf5_by_ilastik_and_through_links(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = np.stack([ARRAY.T, ARRAY.T + 1])
        file["data"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "cxyz"]})
    with h5py.File(tmp_path / "b.nxs", "w") as file:
        file["entry/data"] = h5py.ExternalLink("a.h5", "data")
        file["again"] = h5py.SoftLink("/entry/data")
    for name in "a.h5", "b.nxs":
        assert_array_equal(gv.read(tmp_path / name, channel=1).array, ARRAY + 1)


def _imaris(path):
    with h5py.File(path, "w") as file:
        file["DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data"] = np.pad(ARRAY, (0, 3))
        about = {
            "X": 13,
            "Y": 12,
            "Z": 5,
            "Unit": "um",
            "ExtMax0": 6.5,
            "ExtMax1": 9.6,
            "ExtMax2": 15,
        }
        for key, value in (about | {f"ExtMin{n}": 0 for n in range(3)}).items():
            file.require_group("DataSetInfo/Image").attrs[key] = np.frombuffer(
                str(value).encode(), "S1"
            )


def _mrc(path):
    mrcfile.write(path, ARRAY, voxel_size=(5000, 8000, 30000))


MICRONS = np.diag([1e-3, 1e-3, 1e-3, 1]) @ writers.LPS
OTHERS = {
    "a.ims": _imaris,
    "a.mrc": _mrc,
    "a.mgz": lambda path: nibabel.MGHImage(ARRAY.T, np.diag([-1, -1, 1, 1]) @ MICRONS).to_filename(
        path
    ),
    "a.img": lambda path: writers.nifti(path, ARRAY.T, MICRONS, nibabel.Nifti1Pair),
}


@pytest.mark.parametrize("name", OTHERS)
def test_further_formats_are_read_and_found_once(tmp_path, name):
    OTHERS[name](tmp_path / name)
    volume = gv.read(tmp_path / name)
    assert_array_equal(volume.array, ARRAY)
    assert_allclose(volume.spacing, np.divide(writers.SPACING, 1000), rtol=1e-6)
    assert gv.extract(tmp_path, "glcm")["voxel_count"].tolist() == [ARRAY.size]


def test_an_lsm_file_is_read(tmp_path):
    tifffile.imwrite(tmp_path / "a.lsm", ARRAY)
    assert_array_equal(gv.read(tmp_path / "a.lsm").array, ARRAY)


def test_each_level_of_an_ome_zarr_by_bioformats2raw_has_its_spacing(tmp_path):
    root = zarr.create_group(
        tmp_path / "a.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3}
    )
    image, levels = root.create_group("0"), []
    root.create_group("OME")
    for level in range(2):
        image.create_array(str(level), data=ARRAY[:, :: level + 1])
        levels.append(
            {
                "path": str(level),
                "coordinateTransformations": [{"type": "scale", "scale": [3, level + 1, 1]}],
            }
        )
    image.attrs["multiscales"] = [
        {"axes": [{"name": n, "unit": "millimeter"} for n in "zyx"], "datasets": levels}
    ]
    assert gv.read(tmp_path / "a.zarr").spacing == (3, 1, 1)
    for path, dataset in ("a.zarr", "0/1"), ("a.zarr/0", "1"), ("a.zarr/0/1", None):
        volume = gv.read(tmp_path / path, dataset=dataset)
        assert (volume.array.shape, volume.spacing) == ((5, 6, 13), (3, 2, 1))


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
@pytest.mark.parametrize("written", ["map.nrrd", "map.nii.gz"])
def test_the_map_of_a_2d_file_keeps_its_place(tmp_path, name, written):
    image = SimpleITK.GetImageFromArray(ARRAY[0])
    image.SetOrigin((7, -9))
    image.SetSpacing((0.5, 0.25))
    SimpleITK.WriteImage(image, tmp_path / name)
    volume = gv.read(tmp_path / name)
    gv.write(tmp_path / written, volume.array, volume)
    again = SimpleITK.ReadImage(tmp_path / written)
    assert (again.GetOrigin()[:2], again.GetSpacing()[:2]) == ((7, -9), (0.5, 0.25))
    assert_array_equal(SimpleITK.GetArrayFromImage(again).squeeze(), ARRAY[0])


def test_the_map_of_a_nifti_in_microns_keeps_its_unit(tmp_path):
    image = nibabel.Nifti1Image(ARRAY.T, writers.LPS)
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "a.nii")
    volume = gv.read(tmp_path / "a.nii")
    gv.write(tmp_path / "map.nii", volume.array, volume)
    written = nibabel.load(tmp_path / "map.nii")
    assert written.header.get_xyzt_units()[0] == "micron"
    assert_array_equal(written.affine, nibabel.load(tmp_path / "a.nii").affine)
