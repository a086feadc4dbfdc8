import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.features.gradients import angle_bins, magnitude_bins
from tests import oracles
from tests.volumes import awkward_views, formula, random_case, smooth


def _components(magnitude, azimuth, elevation):
    in_plane = magnitude * np.cos(elevation)
    return np.array(
        [magnitude * np.sin(elevation), in_plane * np.sin(azimuth), in_plane * np.cos(azimuth)]
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_gradient_follows_the_definition(backend, seed):
    volume, _ = random_case(seed, most=[4, 20, 45][seed % 3])
    found = gv.gradient(volume, backend=backend)
    assert [part.dtype for part in found] == [np.float32] * 3
    span = float(np.ptp(volume))
    expected = _components(*oracles.gradient(oracles.unit(volume, ...))) * span
    assert_allclose(_components(*found), expected, atol=2e-5 * span)


@pytest.mark.parametrize(
    "volume", [formula(), np.indices((12, 13, 14)).sum(axis=0), smooth((20, 21, 22)) > 60]
)
def test_its_levels_are_equal_at_999_of_1000_voxels(backend, volume):
    chosen = backends.select(backend)
    fields = gv.gradient(oracles.unit(volume, ...), backend=backend)
    all_bins = magnitude_bins(32, float(fields[0].max())), *angle_bins(32)
    for field, bins, expected in zip(
        fields, all_bins, oracles.gradient_levels(volume, None), strict=True
    ):
        levels = chosen.quantize(chosen.asarray(field[None]), None, bins)
        assert ((levels.get() if backend == "cuda" else levels) == expected).mean() >= 0.999


def test_a_large_offset_costs_no_precision(backend):
    volume = smooth((6, 7, 8))
    assert_array_equal(
        gv.gradient(volume + 1e9, backend=backend), gv.gradient(volume, backend=backend)
    )


def test_a_constant_has_no_gradient(backend):
    assert not np.any(gv.gradient(np.full((4, 5, 6), -7.3), backend=backend))


def test_batches_and_layouts(backend, tmp_path):
    volumes = np.array([smooth((5, 6, 7), seed) * (seed + 1) for seed in range(3)])
    expected = np.stack([gv.gradient(volume, backend=backend) for volume in volumes], axis=1)
    for name, view in awkward_views(volumes, tmp_path).items():
        assert_array_equal(gv.gradient(view, backend=backend), expected, name)


def test_threads_change_no_bit(threads):
    volume = smooth((70, 64, 66))
    threads(1)
    alone = gv.gradient(volume)
    threads(3)
    assert_array_equal(gv.gradient(volume), alone)
