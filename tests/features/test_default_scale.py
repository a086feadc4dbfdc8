"""The default grey scale leaves out strays, and segmented data is not denoised."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests import oracles
from tests.volumes import blob, smooth

pytestmark = pytest.mark.filterwarnings("ignore::gpuvoltex.TextureWarning")
VOLUME = smooth((12, 20, 22))
HOT = VOLUME.copy()
HOT[3, 4, 5], HOT[9, 9, 9] = 900, -700
PLAIN = {"percentiles": (0, 100)}


def heavy_tailed(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(3, 24, 3))
    values = rng.standard_t(rng.choice([1, 3, 8]), shape) * 20
    values[rng.random(shape) < rng.choice([0, 0.5, 0.9985])] = 0
    return values.clip(-3e4, 3e4).astype(["i2", "f4", "f8"][seed % 3]), blob(
        shape, seed
    ) if seed % 2 else None


@pytest.mark.parametrize("seed", range(30))
def test_the_scale_follows_its_definition(backend, seed):
    volume, mask = heavy_tailed(seed)
    scale, _ = oracles.without_strays(volume if mask is None else volume[mask])
    assert_array_equal(
        gv.quantize(volume, mask=mask, backend=backend), oracles.levels_of(volume, 32, mask, scale)
    )


@pytest.mark.parametrize("max_memory", [None, 100_000])
def test_a_row_gives_its_scale_and_counts_its_strays(max_memory):
    cases = list(map(heavy_tailed, range(30)))
    table = gv.extract([gv.Volume(*case) for case in cases], "glcm", max_memory=max_memory)
    expected = [oracles.without_strays(v if m is None else v[m]) for v, m in cases]
    assert (
        list(zip(zip(table.lo, table.hi, strict=True), table.stray_count, strict=True)) == expected
    )
    assert 5 < (table.stray_count > 0).sum() < 25
    assert_array_equal(table.extraction_cautions.str.contains("strays"), table.stray_count > 0)


def test_a_value_just_at_the_fence_is_no_stray():
    values = np.array([[-5, *[0] * 49, *[10] * 49, 15.001]])
    assert gv.extract([values], "glcm")[["lo", "hi", "stray_count"]].values.tolist() == [
        [-5, 10, 1]
    ]


@pytest.mark.parametrize("kind", [gv.GLCM3D, gv.FusedTexture, gv.LBP2D])
def test_strays_are_clipped_and_other_regions_keep_their_bits(backend, kind):
    found = kind(backend=backend).transform([HOT, VOLUME])
    assert_array_equal(found, kind(backend=backend, **PLAIN).transform([HOT.clip(0, 120), VOLUME]))


def test_maps_clip_strays_too():
    found, expected = (gv.texture_maps(v, "contrast")["contrast"] for v in (HOT, HOT.clip(0, 120)))
    assert_array_equal(found, expected)


def test_what_a_standard_or_the_user_defines_is_left_alone():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for kind, settings in (gv.IBSITexture, {}), (gv.GLCM3D, {"bin_width": 10}):
            assert_array_equal(
                kind(**settings).transform([HOT]), kind(**settings, **PLAIN).transform([HOT])
            )
        assert gv.quantize(HOT, bin_width=10).max() == 160
        assert gv.extract([HOT], "glcm", common_range="extremes").hi[0] == 900
    found, plain = (gv.IGLCM3D(bin_width=10, **s).transform([HOT])[0] for s in ({}, PLAIN))
    assert_array_equal(found[:56], plain[:56])
    assert_array_equal(found[56:], gv.IGLCM3D().transform([HOT.clip(0, 120)])[0, 56:])


def test_only_segmented_data_is_left_as_it_is(backend):
    field = smooth((12, 16, 16), blur=2.5)
    noise = np.random.default_rng(0).integers(0, 2, field.shape)
    volumes = [field > 60, noise, field // 31 * 1e3, field // 25]
    found = gv.BM3DELBP3D(backend=backend).transform(np.array(volumes))
    for row, volume, sigma in zip(found, volumes, (0, 18, 0, 18), strict=True):
        same, other = (
            gv.BM3DELBP3D(noise_sigma=s, backend=backend).transform([volume])[0]
            for s in (sigma, 18 - sigma)
        )
        assert_array_equal(row, same)
        assert (row != other).any()


def test_all_the_patches_of_a_segmented_scan_are_left_as_they_are():
    scan = smooth((12, 12, 48), blur=2.5) > 60
    scan[..., :12] = np.random.default_rng(0).random((12, 12, 12)) > 0.6
    found, plain = (gv.extract([scan], gv.BM3DELBP3D(noise_sigma=s), patch=12) for s in ("auto", 0))
    assert_array_equal(found.filter(like="elbp"), plain.filter(like="elbp"))
