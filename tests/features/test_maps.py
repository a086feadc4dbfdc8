import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.core import paging, windows
from gpuvoltex.core.arrays import to_host
from tests import oracles
from tests.volumes import blob, random_case, smooth


def window_by_window(levels, count, radius, voxels):
    rows = []
    for voxel in voxels:
        window = levels[tuple(slice(max(at - radius, 0), at + radius + 1) for at in voxel)]
        rows.append(
            oracles.pooled(oracles.matrices(window, count, [1]), oracles.haralick, 14)[0, 0]
        )
    return np.array(rows)


def assert_oracle(volume, mask, count, radius, backend, names=gv.HARALICK):
    maps = gv.texture_maps(volume, names, radius=radius, levels=count, mask=mask, backend=backend)
    levels = oracles.levels_of(volume, count, mask)
    voxels = np.argwhere(levels >= 0)
    drawn = voxels[[0, -1, *np.random.default_rng(0).permutation(len(voxels))[:25]]]
    expected = window_by_window(levels, count, radius, drawn)
    assert list(maps) == list(names)
    for name, found in maps.items():
        assert (found.shape, found.dtype) == (volume.shape, np.float32)
        assert np.isnan(found[levels < 0]).all()
        # Thirteen float32 terms; and imc2 is the root of a sum that may be all rounding.
        near = {"rtol": 2e-6, "atol": 3e-6 if name == "imc2" else 1e-6, "err_msg": name}
        assert_allclose(found[*drawn.T], expected[:, gv.HARALICK.index(name)], **near)


@pytest.mark.parametrize("seed", range(10))
def test_each_window_follows_the_definitions(seed, backend):
    volume, mask = random_case(seed, most=7)
    assert_oracle(volume, mask, (2, 5, 32, 70)[seed % 4], 1 + seed % 3, backend, gv.HARALICK)


def test_mcc_at_the_edges_of_a_mask(backend):
    assert_oracle(smooth((3, 4, 4)), blob((3, 4, 4)), 200, 1, backend, ["mcc"])


@pytest.mark.parametrize("names", [["variance", "contrast"], ["imc2"], ["energy", "homogeneity"]])
def test_any_choice_of_measures_across_gaps_in_the_mask(names, backend):
    mask = np.random.default_rng(0).random((3, 14, 14)) < 0.3
    mask[:, 4:10], mask[:, :, 4:10] = False, False
    assert_oracle(smooth(mask.shape), mask, 8, 1, backend, names)


@pytest.mark.cuda
def test_threads_take_several_lines_when_their_counters_are_many(monkeypatch):
    monkeypatch.setattr("gpuvoltex.backends.cuda.windows._MOST_SPILLED_WORDS", 1)
    assert_oracle(smooth((5, 3, 15)), None, 40, 1, "cuda", ["entropy"])


def test_flat_windows_and_lone_voxels(backend):
    volume = np.zeros((3, 5, 9))
    volume[..., 5:] = np.nan
    volume[2, 2, 8] = 1
    assert_oracle(volume, None, 4, 1, backend, gv.HARALICK[:-1])
    contrast = gv.texture_maps(volume, "contrast", radius=1, backend=backend)["contrast"]
    assert np.isnan(contrast[2, 2, 8])


def test_the_largest_window_of_one_level_overflows_no_counter(backend):
    mask = np.ones((31, 31, 31), bool)
    quantized = gv.quantize(np.zeros(mask.shape), backend="numpy")
    chosen = backends.select(backend)
    window = slice(15, 16), (15, 15, 15), ("energy", "entropy")
    sums = chosen.window_counts(chosen.asarray(quantized[None]), 1, *window)
    energy, entropy, directions = sums.get() if backend == "cuda" else sums
    assert_allclose(energy, directions, rtol=1e-6)
    assert not entropy.any()


@pytest.mark.parametrize("levels", [(1023, 1023), (0, 1023)])
def test_the_largest_window_at_the_top_level_overflows_no_sum(levels, backend):
    quantized = np.take(levels, np.indices((31, 31, 31)).sum(axis=0) % 2).astype(np.int16)
    chosen, names = backends.select(backend), tuple(windows.OF_SUMS)
    sums = to_host(
        chosen.window_sums(chosen.asarray(quantized[None]), slice(15, 16), (15, 15, 15), names)
    )
    expected = gv.haralick(gv.cooccurrence(quantized, 1024, distances=[1])).mean(axis=(0, 1))
    places = list(map(gv.HARALICK.index, names))
    assert_allclose(sums[:-1, 0, 0, 15, 15] / 13, expected[places], rtol=2e-6, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*over 99%")
def test_two_whole_windows_in_turn_overflow_no_narrow_counter(backend):
    volume, mask = np.zeros((5, 16, 5)), np.ones((5, 16, 5), bool)
    volume[0, 0, 0], mask[2, 5:11, 2] = 1, False
    assert_oracle(volume, mask, 2, 2, backend, windows.OF_COUNTS)


@pytest.mark.parametrize(
    ("shape", "radius"), [((35, 3, 4), 2), ((2, 37, 41), 15), ((3, 300, 1), 4)]
)
def test_sums_across_the_seams_of_tiles(shape, radius, backend):
    found = gv.texture_maps(smooth(shape), "contrast", radius=radius, backend=backend)["contrast"]
    assert_allclose(
        found,
        gv.texture_maps(smooth(shape), "contrast", radius=radius, backend="numpy")["contrast"],
        rtol=2e-6,
    )
    assert_oracle(smooth(shape), None, 32, radius, backend, list(windows.OF_SUMS))


def test_batches_images_and_threads_change_no_bit(backend, threads):
    volumes = np.array([smooth((4, 5, 6), seed) * (seed + 1) for seed in range(2)])
    names = ["entropy", "mcc"]
    threads(3)
    together = gv.texture_maps(volumes, names, radius=1, backend=backend)
    threads(1)
    for number, volume in enumerate(volumes):
        for name, alone in gv.texture_maps(volume, names, radius=1, backend=backend).items():
            assert_array_equal(together[name][number], alone)
    assert gv.texture_maps(volumes[0, 0], backend=backend)["imc1"].shape == (5, 6)


@pytest.mark.parametrize("shape", [(20, 24, 28), (1, 120, 110)])
def test_maps_that_memory_does_not_hold_go_to_disk(shape, tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 3000)
    volume, mask = smooth(shape), blob(shape).astype(np.uint8)
    np.save(tmp_path / "mask.npy", mask)
    streamed = gv.texture_maps(volume, mask=np.load(tmp_path / "mask.npy", "r"), max_memory="1MB")
    for name, expected in gv.texture_maps(volume, mask=mask).items():
        assert paging.map_of(streamed[name]) is not None
        assert_array_equal(streamed[name], expected)


@pytest.mark.cuda
def test_a_map_stays_on_the_device(cupy):
    volume = smooth((3, 4, 5))
    found = gv.texture_maps(cupy.asarray(volume), "entropy", backend="cuda")["entropy"]
    assert_allclose(found.get(), gv.texture_maps(volume, "entropy")["entropy"], rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ["roughness"]}, "is no feature of a map; the nearest is"),
        ({"radius": 16}, "radius must be from 1 to 15"),
        ({"mask": np.zeros((3, 3, 3))}, "the mask is empty"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        gv.texture_maps(np.ones((3, 3, 3)), **settings)


@pytest.mark.parametrize("shape", [(6, 7, 8), (7, 8)])
def test_maps_of_filtered_images_are_those_of_apply_filter(shape, backend):
    values = np.random.default_rng(0).uniform(-150, 150, shape)
    volume = gv.Volume(values, values > -100, (2, 1, 1))
    filters, settings = "original,wavelet:haar", {"radius": 1, "backend": backend}
    found = gv.texture_maps(volume, "contrast", filters=filters, value_range=(0, 90), **settings)
    images = gv.apply_filter(volume, "wavelet:haar", backend=backend)
    assert list(found) == ["contrast", *(f"{name}_contrast" for name in images)]
    assert np.array_equal(np.isnan(found["contrast"]), ~volume.mask)
    for name, image in images.items():
        expected = gv.texture_maps(image, "contrast", mask=volume.mask, **settings)["contrast"]
        np.testing.assert_array_equal(found[f"{name}_contrast"], expected)
