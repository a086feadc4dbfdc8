import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.core import paging
from gpuvoltex.core.arrays import to_host
from gpuvoltex.regions.labels import only_region
from gpuvoltex.regions.scans import Region, Scan
from tests.volumes import blob, smooth

SPACING = 3, 0.8, 0.5
VOLUME = smooth((10, 40, 70)) + np.random.default_rng(0).random((10, 40, 70))
MASK = np.zeros(VOLUME.shape, bool)
MASK[3:7, 20:34, 40:60] = blob((4, 14, 20))


def _whole(array, sizes, order):
    """IBSI's grid over the whole volume."""
    axes = []
    for side, old, new in zip(array.shape, SPACING, sizes, strict=True):
        count = int(np.ceil(side * old / new - 1e-9))
        axes.append((side - 1) / 2 + (np.arange(count) - (count - 1) / 2) * new / old)
    places = np.meshgrid(*axes, indexing="ij")
    return ndimage.map_coordinates(array.astype(float), places, order=order, mode="nearest")


@pytest.mark.parametrize(("interpolation", "order"), [("linear", 1), ("cubic", 3)])
@pytest.mark.parametrize(
    ("resample", "sizes"), [(1.1, (1.1,) * 3), ((None, 0.7, 0.7), (3, 0.7, 0.7))]
)
@pytest.mark.parametrize("mask", [None, MASK])
def test_it_equals_resampling_the_whole_volume_first(interpolation, order, resample, sizes, mask):
    found = gv.FusedTexture(resample=resample, interpolation=interpolation, radii=[1]).transform(
        [gv.Volume(VOLUME, mask, SPACING)]
    )
    region = None if mask is None else _whole(mask, sizes, 1) >= 0.5 - 1e-9
    assert_allclose(
        found,
        gv.FusedTexture(radii=[1]).transform([gv.Volume(_whole(VOLUME, sizes, order), region)]),
        atol=1e-6,
    )


def test_its_own_size_changes_nothing_and_nan_stays_outside():
    holed = gv.Volume(np.where(MASK, VOLUME, np.nan), spacing=np.float32(SPACING))
    assert_array_equal(
        gv.GLCM3D(resample=SPACING).transform([holed]), gv.GLCM3D().transform([holed])
    )
    assert np.isfinite(gv.GLCM3D(resample=1, interpolation="cubic").transform([holed])).all()


def test_a_volume_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 9000)
    np.save(tmp_path / "a.npy", VOLUME)
    rows = gv.GLCM3D(resample=1).transform(
        [gv.Volume(a, spacing=SPACING) for a in (VOLUME, np.load(tmp_path / "a.npy", "r"))]
    )
    assert_allclose(rows[0], rows[1], rtol=1e-9)


def test_a_label_that_vanishes_costs_only_its_row():
    labels = MASK.astype(int)
    labels[0, 0, 0] = 2
    with pytest.warns(gv.TextureWarning, match="label 2: the region is too small"):
        table = gv.extract(gv.Volume(VOLUME, labels, SPACING), gv.GLCM3D(resample=2))
    assert (table.extraction_status[0], table.spacing_z[0]) == ("ok", 2)


@pytest.mark.parametrize(
    ("spacing", "resample", "message"),
    [
        (None, 1, "sample 0: resample needs the voxel size"),
        (SPACING, (1, 1), "one voxel size or"),
        (SPACING, 1e-4, "past the limit"),
        (SPACING, 0.004, "memory does not hold"),
    ],
)
def test_refusals(spacing, resample, message):
    with pytest.raises(ValueError, match=message):
        gv.GLCM3D(resample=resample).transform([gv.Volume(VOLUME, spacing=spacing)])


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_a_constant_stays_flat(interpolation):
    flat = gv.Volume(np.full((6, 9, 11), 1234.567), spacing=SPACING)
    table = gv.extract(flat, gv.GLCM3D(resample=0.7, interpolation=interpolation))
    assert (table.lo[0], table.hi[0], table.glcm_energy_d1_mean[0]) == (1234.567, 1234.567, 1)


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_slabs_change_no_bit(interpolation):
    holed = np.where(np.random.default_rng(1).random(VOLUME.shape) < 0.1, np.nan, VOLUME)
    volume = gv.Volume(holed if interpolation == "linear" else VOLUME, MASK, SPACING)
    steps = gv.GLCM3D(resample=(2, 0.7, 0.7), interpolation=interpolation).preprocessing()
    region = only_region(Scan.checked(volume, "a"))
    whole, in_slabs = (
        steps.applied([region], (9, 9, 9), backends.select("numpy").within(voxels))
        for voxels in (2**20, 4000)
    )
    assert_array_equal(in_slabs.values, whole.values)
    assert_array_equal(in_slabs.mask, whole.mask)


@pytest.mark.parametrize(("interpolation", "order"), [("linear", 1), ("cubic", 3)])
def test_each_voxel_of_a_batch_equals_scipys(backend, interpolation, order):
    volumes = [VOLUME[:4, :9, :20], VOLUME[:1, :2, :3], VOLUME[:7, :11, :5]]
    regions = [Region.whole(Scan.checked(gv.Volume(v, None, SPACING), "a")) for v in volumes]
    steps = gv.GLCM3D(resample=0.7, interpolation=interpolation).preprocessing()
    found = steps.applied(regions, (0, 0, 0), backends.select(backend)).values
    expected = np.concatenate([_whole(v, (0.7,) * 3, order) for v in volumes], axis=None)
    assert_allclose(to_host(found.flat), expected, rtol=1e-12)
