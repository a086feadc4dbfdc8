"""The descriptors against their definitions."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from tests import oracles
from tests.agreement import assert_denoised_shares, assert_features, assert_measures
from tests.volumes import DTYPES, awkward_views, blob, formula, random_case, smooth

quietly = pytest.mark.filterwarnings("ignore::gpuvoltex.TextureWarning")


def _plain(backend, **settings):
    return gv.FusedTexture(noise_sigma=0, backend=backend, **settings)


def _assert_fused(found, expected):
    assert_features(found, expected)
    assert_measures(found[120:176], expected[120:176])


@quietly
@pytest.mark.parametrize("seed", range(len(DTYPES)))
def test_fused_follows_the_definition(backend, seed):
    volume, mask = random_case(seed, least=1 if seed % 3 else 9, most=26)
    found = _plain(backend).transform([gv.Volume(volume, mask)])[0]
    _assert_fused(found, np.concatenate([oracles.elbp(volume, mask), oracles.iglcm(volume, mask)]))


def test_the_expected_table(backend, data, ct_phantom):
    with (data / "expected.csv").open() as file:
        names, *expected = zip(*list(csv.reader(file))[1:], strict=True)
    descriptor = _plain(backend)
    assert list(descriptor.get_feature_names_out()) == list(names)
    for found, wanted in zip(descriptor.transform([formula(), ct_phantom]), expected, strict=True):
        _assert_fused(found, np.array(wanted, float))


@pytest.mark.parametrize("profile", ["default", "quality"])
def test_released_values_do_not_move(backend, profile):
    """Users' tables and models hold these values. If this fails, mend the change, not the file."""
    pinned = np.array(json.loads(Path(__file__).with_name("pinned.json").read_text())[profile])
    volume = formula()[:16, :18, :20] // 2 + np.random.RandomState(0).randint(0, 60, (16, 18, 20))
    found = gv.FusedTexture(profile=profile, backend=backend).transform([volume])[0]
    assert_denoised_shares(found[:120], pinned[:120])
    assert abs(found - pinned)[:120].mean() < 1e-4
    _assert_fused(np.r_[pinned[:120], found[120:]], pinned)


@pytest.mark.cuda
def test_the_backends_agree_on_denoised_mr(brain):
    crop = brain[4:26, 40:70, 40:70]
    cpu, gpu = (gv.FusedTexture(backend=name).transform([crop])[0] for name in ("numpy", "cuda"))
    assert_denoised_shares(gpu[:120], cpu[:120])
    assert_features(gpu[120:], cpu[120:])


def test_denoising_sees_the_box_grown_by_8_on_a_scale_of_255():
    volume = smooth((34, 36, 38), blur=0.8)
    mask = np.zeros(volume.shape, bool)
    mask[10:22, 3:20, 15:28] = blob((12, 17, 13))
    found = gv.BM3DELBP3D().transform([gv.Volume(volume, mask)])[0]
    expected = oracles.elbp(volume, mask, denoise=lambda u: gv.bm3d(255 * u, 18) / 255)
    assert_denoised_shares(found, expected)
    assert abs(found - oracles.elbp(volume, mask)).max() > 0.02


def test_the_papers_2d_operators(backend):
    image = smooth((1, 30, 32))
    joint = gv.BM3DELBP3D(
        noise_sigma=0, joint=True, planes=("xy",), radii=(2, 4, 6, 8), backend=backend
    )
    assert_features(
        joint.transform([image[0]])[0], oracles.elbp(image, None, (2, 4, 6, 8), [0], True)
    )
    assert joint.get_feature_names_out()[-1] == "elbp_r8_xy_ci1_ni8_rd8"

    volume = smooth((5, 9, 10))
    flat = oracles.matrices(oracles.levels_of(volume), 32, directions=oracles.DIRECTIONS[:4])
    found = gv.GLCM3D(planes=("xy",), backend=backend).transform([volume])
    assert_measures(found, oracles.pooled(flat, oracles.haralick, 14)[:, 0])


def test_a_radius_above_8_grows_the_box(backend):
    volume, mask = smooth((1, 50, 50)), np.zeros((1, 50, 50), bool)
    mask[0, 20:30, 20:30] = True
    found = gv.BM3DELBP3D(noise_sigma=0, radii=[12], planes="xy", backend=backend).transform(
        [gv.Volume(volume, mask)]
    )
    assert_features(found[0], oracles.elbp(volume, mask, [12], [0]))


@pytest.mark.filterwarnings("ignore:Applying")
def test_lbp2d_agrees_with_scikit_image(backend):
    feature = pytest.importorskip("skimage.feature")
    volume = np.random.default_rng(0).random((3, 20, 22))
    codes = [feature.local_binary_pattern(image, 8, 1, "uniform")[1:-1, 1:-1] for image in volume]
    expected = [[(image == code).mean() for code in range(9)] for image in codes]
    assert_allclose(gv.LBP2D(backend=backend).transform([volume]).reshape(3, 9), expected)


def test_lbp2d_numbers_slices_in_the_whole_volume(backend):
    volume, mask = smooth((24, 9, 9)), np.zeros((24, 9, 9), bool)
    mask[20:22, 2:7, 2:7] = True
    with pytest.warns(gv.TextureWarning, match="edges of slice 0, 1"):
        found = gv.LBP2D(backend=backend).transform([gv.Volume(volume, mask)]).reshape(24, 9)
    assert np.flatnonzero(~np.isnan(found).any(axis=1)).tolist() == [20, 21]
    counts = oracles.joint_histogram(oracles.unit(volume, mask)[21:22], mask[21:22], 1).sum(
        axis=(0, 1)
    )
    assert_allclose(found[21], counts[:9] / 25)


@pytest.mark.parametrize("value", [0, True, np.uint8(255), np.float16(0.1), -1024, 1e12 + 0.3])
def test_a_constant_volume_has_the_flat_values(backend, value):
    descriptor = _plain(backend)
    row = descriptor.transform([np.full((10, 11, 12), value)])[0]
    ones = (
        "ci1",
        "ni8",
        "rd8",
        "energy",
        "correlation",
        "homogeneity",
        "mcc",
        "textured",
        "uniformity",
        "edges",
    )
    for name, found in zip(descriptor.get_feature_names_out(), row, strict=True):
        stem = name.removesuffix("_d1_mean").removesuffix("_d2_mean")
        assert found == (2 if stem.endswith("sum_average") else stem.endswith(ones)), name


def test_denoising_leaves_a_constant_volume_flat(backend):
    flat = [np.full((9, 9, 10), 3.7)]
    assert_array_equal(
        gv.FusedTexture(backend=backend).transform(flat), _plain(backend).transform(flat)
    )


@pytest.mark.parametrize(("gain", "offset"), [(1, -1024), (1.6e-5, 1e-4), (7, 1e9)])
def test_gain_and_offset_change_nothing(backend, gain, offset):
    volume = smooth((10, 12, 14))
    first, second = _plain(backend).transform([volume, volume * gain + offset])
    _assert_fused(second, first)


def test_types_and_layouts_change_no_bit(backend, tmp_path):
    volume = smooth((9, 10, 11)).astype("i2")
    views = [*awkward_views(volume, tmp_path).values(), *(volume.astype(kind) for kind in DTYPES)]
    rows = _plain(backend).transform(views)
    assert_array_equal(rows, _plain(backend).transform([volume]).repeat(len(views), axis=0))
    assert all(np.array_equal(view, volume) for view in views)


def test_nan_is_a_mask(backend):
    volume, mask = smooth((12, 40, 14)), np.zeros((12, 40, 14), bool)
    mask[2:10, 22:30, 2:12] = blob((8, 8, 10))
    filled = np.where(mask, volume, volume[mask].min())
    samples = [
        np.where(mask, volume, np.nan),
        gv.Volume(filled, mask),
        np.ma.array(filled, mask=~mask),
    ]
    rows = gv.FusedTexture(planes="xy", backend=backend).transform(samples)
    assert_array_equal(rows[1:], rows[:2])


@pytest.mark.parametrize("settings", [{"noise_sigma": 0}, {"bin_width": 4.5, "planes": "xy"}])
def test_a_row_does_not_depend_on_its_batch(backend, settings):
    shape = 9, 12, 13
    samples = [smooth(shape, seed) * (seed + 1) for seed in range(3)]
    samples += [gv.Volume(smooth(shape, seed), blob(shape, seed)) for seed in range(2)]
    samples.insert(2, smooth((10, 9, 9)))
    descriptor = gv.FusedTexture(backend=backend, **settings)
    assert_array_equal(
        descriptor.transform(samples), [descriptor.transform([s])[0] for s in samples]
    )


def test_threads_change_no_bit(threads):
    samples = [smooth((66, 64, 65)), *smooth((9, 40, 40, 40))]
    threads(1)
    alone = gv.FusedTexture().transform(samples)
    threads(3)
    assert_array_equal(gv.FusedTexture().transform(samples), alone)
    assert_array_equal(gv.FusedTexture().transform(samples[:1]), alone[:1])


def test_what_cannot_be_computed_is_nan_with_its_reason(backend):
    descriptor = gv.FusedTexture(backend=backend)
    isolated = np.zeros((5, 5, 5), bool)
    isolated[::2, ::2, ::2] = True
    samples = [np.ones((1, 1, 1)), smooth((1, 12, 12)), gv.Volume(smooth((5, 5, 5)), isolated)]
    with pytest.warns(gv.TextureWarning) as caught:
        voxel, image, scattered = np.isnan(descriptor.transform(samples))
    names = descriptor.get_feature_names_out().astype(str)
    assert voxel.all()
    assert_array_equal(image, ["_xz_" in name or "_yz_" in name for name in names])
    assert_array_equal(scattered, ["_d1_" in name or "_r4_" in name for name in names])
    messages = "\n".join(str(warning.message) for warning in caught)
    assert (
        "sample 2: some features are NaN: the region has no pair of voxels at distance 1\n"
        in messages + "\n"
    )
    assert "sample 1: some features are NaN: no region pixel is a radius away" in messages


def test_a_hot_voxel_is_warned_of_by_sample(backend):
    volume = smooth((10, 10, 10))
    hot = volume.copy()
    hot[5, 5, 5] = 1e5
    with pytest.warns(gv.TextureWarning, match=r"^sample 1: .*strays \(1 voxel\)"):
        gv.GLCM3D(backend=backend).transform([volume, hot])
