import ast
import csv
import gzip
from itertools import permutations

import h5py
import imageio.v3 as imageio
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex.core import paging
from gpuvoltex.io import selection
from tests.io import writers
from tests.volumes import smooth

ARRAY = smooth((11, 12, 13)).astype(np.int16)
GEOMETRIC = {"a.nii.gz": writers.nifti, "a.nrrd": writers.nrrd_file, "a.mha": writers.metaimage}


@pytest.mark.parametrize("name", GEOMETRIC)
@pytest.mark.parametrize(
    ("order", "flips"),
    list(zip(permutations(range(3)), [(), (0,), (1, 2), (2,), (0, 1, 2), (1,)], strict=True)),
)
def test_any_stored_orientation_is_turned_to_lps(tmp_path, name, order, flips):
    volume = gv.read(GEOMETRIC[name](tmp_path / name, *writers.stored_as(ARRAY, order, flips)))
    assert_array_equal(volume.array, ARRAY)
    assert_allclose(volume.spacing, writers.SPACING, rtol=1e-6)
    assert_allclose(volume.affine, writers.LPS[:, [2, 1, 0, 3]], atol=1e-5)


def test_nifti_is_read_as_stored(tmp_path):
    holed = np.where(ARRAY > 100, np.nan, ARRAY).astype(">f4")
    assert_array_equal(
        gv.read(writers.nifti(tmp_path / "a.nii", holed.T, kind=nibabel.Nifti2Image)).array, holed
    )
    image = nibabel.Nifti1Image(ARRAY.T, np.diag([-1, -1, 1, 1]))
    image.header.set_slope_inter(0.25, -1000.5)
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "B.NII")
    scaled = gv.read(tmp_path / "B.NII")
    assert_array_equal(scaled.array, ARRAY * 0.25 - 1000.5)
    assert scaled.spacing == (0.001,) * 3


def _zarr(path, array, **options):
    zarr.create_array(path, data=array, **options)


def _hdf5(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("scans/raw", data=array, **options)
        file["note"] = 3


def _page_by_page(path, array):
    for image in array:
        tifffile.imwrite(path, image, append=True)


def _slices(path, array, suffix=".png"):
    path.mkdir()
    for z, image in enumerate(array):
        imageio.imwrite(path / f"slice {z}{suffix}", image.astype(np.uint8))
    (path / "Thumbs.db").write_text("stray")
    (path / f"._slice 3{suffix}").write_text("stray")
    imageio.imwrite(path / "preview.png", np.zeros((3, 3), np.uint8))


PLAIN = {
    "a.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "a.tif": tifffile.imwrite,
    "lzw.tiff": lambda path, array: tifffile.imwrite(path, array, compression="lzw", metadata=None),
    "big_endian.tif": lambda path, array: tifffile.imwrite(
        path, array, byteorder=">", bigtiff=True
    ),
    "pages.tif": _page_by_page,
    "grey_as_rgb.tif": lambda path, array: tifffile.imwrite(
        path, np.stack([array] * 3, -1), photometric="rgb"
    ),
    "a.h5": lambda path, array: _hdf5(path, array, chunks=(4, 5, 6), compression="gzip"),
    "a.zarr": lambda path, array: _zarr(path, array, chunks=(5, 4, 13)),
    "v2.zarr": lambda path, array: _zarr(path, array, zarr_format=2),
    "png": _slices,
    "bmp": lambda path, array: _slices(path, array, ".bmp"),
    "tiffs": lambda path, array: _slices(path, array, ".tif"),
}


@pytest.mark.parametrize("name", PLAIN)
def test_formats_with_no_geometry(tmp_path, name):
    PLAIN[name](tmp_path / name, ARRAY)
    volume = gv.read(tmp_path / name)
    assert_array_equal(volume.array, ARRAY)
    assert volume.array.flags.writeable
    assert (volume.spacing, volume.affine, volume.mask) == (None, None, None)


@pytest.mark.parametrize("name", [*PLAIN, *GEOMETRIC])
def test_a_volume_too_large_for_memory_stays_on_disk(tmp_path, monkeypatch, name):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 900)
    monkeypatch.setattr(selection, "PIECE_VOXELS", 900)
    array = smooth((19, 20, 21)).astype(np.int16)
    if name in PLAIN:
        PLAIN[name](tmp_path / name, array)
    else:
        GEOMETRIC[name](tmp_path / name, *writers.stored_as(array, (2, 0, 1), (1,)))
    volume = gv.read(tmp_path / name, max_memory=100_000)
    assert paging.is_paged(volume.array)
    assert_array_equal(volume.array, array)


def test_voxel_sizes_of_tiff_and_ome_zarr(tmp_path):
    sizes = {
        "axes": "ZYX",
        "PhysicalSizeZ": 3,
        "PhysicalSizeY": 800,
        "PhysicalSizeYUnit": "nm",
        "PhysicalSizeX": 0.5,
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", ARRAY, metadata=sizes)
    metadata = {"axes": "ZYX", "spacing": 3, "unit": "micron"}
    tifffile.imwrite(
        tmp_path / "b.tif", ARRAY, imagej=True, resolution=(2, 1.25), metadata=metadata
    )
    group = zarr.create_group(tmp_path / "c.zarr")
    group.create_array("0", data=ARRAY[None])
    group.create_array("1", data=ARRAY[None, ::2])
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "scale", "scale": [1, 3, 0.8, 0.5]}],
    }
    axes = [{"name": "c"}, *({"name": name, "unit": "micrometer"} for name in "zyx")]
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": [level, {"path": "1"}]}]}
    for name in ("a.ome.tif", "b.tif", "c.zarr"):
        volume = gv.read(tmp_path / name)
        assert_array_equal(volume.array, ARRAY)
        assert_allclose(volume.spacing, np.array(writers.SPACING) / 1000)


def test_channel_and_time_pick_a_volume(tmp_path):
    five = np.array([[ARRAY + 10 * t + c for c in range(2)] for t in range(3)], np.int16)
    tifffile.imwrite(tmp_path / "a.ome.tif", five, metadata={"axes": "TCZYX"})
    writers.nifti(tmp_path / "a.nii", five.transpose(4, 3, 2, 0, 1))
    np.save(tmp_path / "a.npy", five)
    for name in ("a.ome.tif", "a.nii", "a.npy"):
        assert_array_equal(gv.read(tmp_path / name, time=2, channel=1).array, ARRAY + 21)
        with pytest.raises(ValueError, match=r"axes are .*z 11.*channel or time"):
            gv.read(tmp_path / name, time=0)
    with pytest.raises(ValueError, match="time must be from 0 to 2"):
        gv.read(tmp_path / "a.nii", time=3, channel=0)
    assert_array_equal(
        gv.read(tmp_path / "a.npy", axes="ctzyx", time=1, channel=2).array, ARRAY + 21
    )


def test_a_trailing_axis_of_one_and_true_colour(tmp_path):
    assert_array_equal(gv.read(writers.nifti(tmp_path / "a.nii", ARRAY.T[..., None])).array, ARRAY)
    with pytest.raises(ValueError, match="only one"):
        gv.read(tmp_path / "a.nii", channel=1)
    colour = np.stack([ARRAY, ARRAY, ARRAY + 1], -1).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", colour, photometric="rgb")
    with pytest.raises(ValueError, match="channel 3"):
        gv.read(tmp_path / "a.tif")
    assert_array_equal(gv.read(tmp_path / "a.tif", channel=2).array, ARRAY + 1)


def test_a_container_of_several_arrays_lists_them(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["raw"], file["labels"] = ARRAY, ARRAY > 50
    with pytest.raises(ValueError, match=r"labels \(\(11, 12, 13\)\); raw"):
        gv.read(tmp_path / "a.h5")
    assert_array_equal(gv.read(tmp_path / "a.h5", dataset="/raw").array, ARRAY)


def test_a_gap_or_a_misfit_among_slices(tmp_path):
    _slices(tmp_path / "s", ARRAY)
    (tmp_path / "s" / "slice 4.png").unlink()
    with pytest.warns(gv.TextureWarning, match="jump after 3"):
        gv.read(tmp_path / "s")
    imageio.imwrite(tmp_path / "s" / "slice 4.png", np.zeros((2, 2), np.uint8))
    with pytest.raises(ValueError, match=r"slice 4\.png is \(2, 2\)"):
        gv.read(tmp_path / "s")


_TRUNCATABLE = {
    **{name: PLAIN[name] for name in ("a.npy", "a.tif", "lzw.tiff", "a.h5")},
    **GEOMETRIC,
    "a.nii": writers.nifti,
    "a.dcm": lambda path, array: writers.dicom(path, array[0]),
    "a.ome.tif": tifffile.imwrite,
    "imagej.tif": lambda path, array: tifffile.imwrite(
        path, array, imagej=True, metadata={"axes": "ZYX"}
    ),
}


@pytest.mark.parametrize("kept", [0, 0.05, 0.5, 0.7])
@pytest.mark.parametrize("name", _TRUNCATABLE)
def test_a_truncated_file_is_refused_by_name(tmp_path, name, kept):
    path = tmp_path / name
    _TRUNCATABLE[name](path, np.random.default_rng(0).integers(0, 999, (6, 40, 40), np.int16))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        gv.read(path)


def test_a_flipped_bit_in_a_gzip_is_noticed(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 40, 40), np.uint8)
    packed = bytearray(gzip.compress(writers.nifti(tmp_path / "a.nii", noise).read_bytes(), 0))
    packed[5000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    with pytest.raises(ValueError, match="CRC"):
        gv.read(tmp_path / "a.nii.gz")


def test_a_header_that_promises_too_much(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((16000,) * 3)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    sizes = "16000 16000 16000"
    (tmp_path / "a.nrrd").write_text(
        f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: raw\n\nxx"
    )
    (tmp_path / "a.mha").write_text(
        f"NDims = 3\nDimSize = {sizes}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\nxx"
    )
    zarr.create_array(tmp_path / "a.zarr", shape=(16000,) * 3, dtype="f8")
    for name in ("a.nii.gz", "a.nrrd", "a.mha", "a.zarr"):
        with pytest.raises(ValueError, match=f"{name}: .*promises"):
            gv.read(tmp_path / name)


def test_what_is_no_volume(tmp_path):
    np.save(tmp_path / "pickled.npy", np.array([[{}]]))
    np.save(tmp_path / "complex.npy", ARRAY + 1j)
    (tmp_path / "notes.md").write_text("words")
    for name in ("pickled.npy", "complex.npy", "notes.md"):
        with pytest.raises(ValueError, match=name):
            gv.read(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        gv.read(tmp_path / "absent.nii")


_REFUSED = {"CT2": "gap of 202.5 mm", "CT2N": "mixed orientations", "MR2": "several image series"}
_PICKED = ("10x11x12x13", "example4d", "nifti2", "functional", "4D-series", "shapes_")


def test_every_public_file_gives_what_standard_readers_find(data):
    with (data / "formats" / "MANIFEST.csv").open() as file:
        entries = list(csv.DictReader(file))
    for entry in entries:
        path = data / "formats" / entry["path"]
        several = any(part in path.name for part in _PICKED)
        if several or path.name in _REFUSED:
            with pytest.raises(ValueError, match=_REFUSED.get(path.name, "its axes are")):
                gv.read(path)
        if path.name in _REFUSED or not entry["shape"]:
            continue
        shape = ast.literal_eval(entry["shape"])
        key = "channel" if "shapes_" in path.name else "time"
        count = shape[0 if path.suffix == ".mha" or "ome" in path.name else -1] if several else 1
        values = np.array(
            [gv.read(path, convert=False, **{key: n}).array for n in range(count)], float
        )
        values *= 1e6 if path.name == "rtdose.dcm" else 1
        assert values.size * (3 if "RGB" in path.name else 1) == np.prod(shape), path
        found = np.nanmin(values), np.nanmax(values), np.nanmean(values), np.isnan(values).sum()
        assert_allclose(
            found, [float(entry[k]) for k in ("min", "max", "mean", "n_nan")], err_msg=str(path)
        )
