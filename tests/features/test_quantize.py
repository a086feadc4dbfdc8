import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests import oracles
from tests.volumes import DTYPES, awkward_views, blob, random_case, smooth


@pytest.mark.parametrize("seed", range(len(DTYPES)))
def test_levels_follow_the_definition(backend, seed):
    volume, mask = random_case(seed)
    levels = [1, 2, 7, 32, 256, 1024][seed % 6]
    found = gv.quantize(volume, levels, mask=mask, backend=backend)
    assert found.dtype == np.int16
    assert_array_equal(found, oracles.levels_of(volume, levels, mask))


@pytest.mark.parametrize(("gain", "offset"), [(1, -1024), (1.6e-5, 1e-4), (3, 1e9), (255 / 120, 0)])
def test_gain_and_offset_change_nothing(backend, gain, offset):
    volume = smooth((6, 7, 9))
    assert_array_equal(
        gv.quantize(volume * gain + offset, 30, backend=backend), oracles.levels_of(volume, 30)
    )


def test_integers_rescaled_in_float32_stay_on_their_side_of_an_edge(backend):
    whole = np.arange(121)[None]
    assert_array_equal(
        gv.quantize(np.float32(whole * 0.37 + 0.1), 30, backend=backend), np.minimum(whole // 4, 29)
    )


def test_the_extremes_are_found_among_many_close_values(backend):
    volume = np.random.default_rng(0).random((9, 50, 51)) + 5
    assert_array_equal(gv.quantize(volume, 1024, backend=backend), oracles.levels_of(volume, 1024))


def test_any_layout_gives_the_same_and_is_left_unchanged(backend, tmp_path):
    volume = smooth((5, 6, 7)).astype("i2")
    for name, view in awkward_views(volume, tmp_path).items():
        assert_array_equal(gv.quantize(view, backend=backend), oracles.levels_of(volume), name)
        assert_array_equal(view, volume, name)


def test_each_volume_of_a_batch_has_its_own_scale(backend):
    volumes = np.array(
        [[smooth((4, 5, 6), a + 2 * b) * (a + 1) + b for a in range(2)] for b in range(3)]
    )
    mask = blob((4, 5, 6))
    expected = [[oracles.levels_of(volume, 8, mask) for volume in row] for row in volumes]
    assert_array_equal(gv.quantize(volumes, 8, mask=mask, backend=backend), expected)
    assert gv.quantize(volumes[:0], backend=backend).shape == (0, 2, 4, 5, 6)


def test_nan_and_masked_voxels_are_outside(backend):
    values = np.array([[0, np.nan, 4, 8, 100]])
    hidden = np.ma.masked_greater(values, 50)
    assert gv.quantize(hidden, 2, backend=backend).tolist() == [[0, -1, 1, 1, -1]]
    assert gv.quantize(np.array([[True, False]]), 4, backend=backend).tolist() == [[3, 0]]


def test_value_range_clips_and_goes_before_percentiles(backend):
    volume = smooth((6, 7, 8))
    found = gv.quantize(volume, value_range=(30, 90), percentiles=(5, 95), backend=backend)
    assert_array_equal(found, oracles.levels_of(volume, value_range=(30, 90)))


def test_percentiles_are_those_of_the_region(backend):
    volume, mask = smooth((6, 7, 8)) ** 1.5, blob((6, 7, 8))
    volume[2, 3] = np.nan
    scale = tuple(np.nanpercentile(volume[mask], [3, 90]))
    found = gv.quantize(volume, mask=mask, percentiles=(3, 90), backend=backend)
    assert_array_equal(found, oracles.levels_of(volume, mask=mask, value_range=scale))


def test_bins_of_one_width_start_at_a_multiple_or_at_the_range(backend):
    values = np.array([[-30, -26, -25, 0, 24, 70]])
    assert gv.quantize(values, bin_width=25, backend=backend).tolist() == [[0, 0, 1, 2, 2, 4]]
    found = gv.quantize(values, bin_width=25, value_range=(-28, 30), backend=backend)
    assert found.tolist() == [[0, 0, 0, 1, 2, 2]]


def test_nearly_all_in_one_level_gives_the_defined_value_and_a_warning(backend):
    volume = smooth((30, 8, 8))
    volume[0, 0] = 1e6
    with pytest.warns(gv.TextureWarning, match="percentiles or value_range"):
        assert_array_equal(gv.quantize(volume, backend=backend), oracles.levels_of(volume))
    gv.quantize(volume, percentiles=(1, 99), backend=backend)


def test_a_flat_middle_alone_raises_no_warning(backend):
    volume = smooth((30, 8, 8))
    volume[10:20] = 0
    assert_array_equal(gv.quantize(volume, backend=backend), oracles.levels_of(volume))


_VOLUME = smooth((4, 5, 6))


@pytest.mark.parametrize(
    ("volume", "settings", "error", "message"),
    [
        (_VOLUME, {"mask": np.zeros((4, 5, 6))}, ValueError, "the volume: the mask is empty"),
        (_VOLUME, {"mask": np.ones((5, 6))}, ValueError, r"shape \(5, 6\)"),
        (_VOLUME, {"mask": np.full((4, 5, 6), 0.4)}, ValueError, "not whole labels"),
        (np.array([_VOLUME, _VOLUME + np.inf]), {}, ValueError, "volume 1: it holds infinite"),
        (_VOLUME * np.nan, {}, ValueError, "whole region is NaN"),
        (_VOLUME * 1e305, {}, ValueError, "past 1e300"),
        (_VOLUME + 1j, {}, TypeError, "complex128"),
        (_VOLUME.astype(object), {}, TypeError, "object"),
        (np.ones(5), {}, ValueError, "2 axes or more"),
        (np.ones((0, 3, 3)), {}, ValueError, "no voxels"),
        (np.broadcast_to(0, (1, 2**15, 2**14)), {}, ValueError, "past the limit"),
        (_VOLUME, {"levels": 1025}, ValueError, "from 1 to 1,024"),
        (_VOLUME, {"levels": 2.5}, TypeError, "whole number"),
        (_VOLUME, {"value_range": (5, 5)}, ValueError, "low < high"),
        (_VOLUME, {"percentiles": (1, 101)}, ValueError, "percentiles"),
        (_VOLUME, {"bin_width": 500}, ValueError, "0 to 120, into one bin"),
        (_VOLUME, {"bin_width": 1e-320}, ValueError, "more than 1,024 levels"),
        (_VOLUME, {"bin_width": 0}, ValueError, "above 0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(backend, volume, settings, error, message):
    with pytest.raises(error, match=message):
        gv.quantize(volume, **settings, backend=backend)
