"""Regions of any shapes share a batch, with the rows that each has alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from tests.volumes import blob, smooth

pytestmark = pytest.mark.filterwarnings("ignore::gpuvoltex.TextureWarning")


def tree(**settings):
    fitted = gv.TreeLBP3D(max_leaves=8, invariant=True, backend="numpy")
    return fitted.fit([smooth((8, 8, 8), 0, 0.5), smooth((8, 8, 8))], [0, 1]).set_params(**settings)


DESCRIPTORS = {
    "glcm": lambda **more: gv.GLCM3D(levels=6, distances=(1, 5), **more),
    "percentiles": lambda **more: gv.GLCM3D(levels=6, percentiles=(5, 90), **more),
    "iglcm": lambda **more: gv.IGLCM3D(levels=6, distances=1, **more),
    "elbp": lambda **more: gv.BM3DELBP3D(radii=(1, 3), **more),
    "ibsi": lambda **more: gv.IBSITexture(bin_width=17, resegment=(10, None), **more),
    "tree": tree,
}


def regions(count, seed, least=1, most=12, masked=True, dtype=np.float32):
    """Every other one has a hot voxel. The first two are of one shape."""
    shapes = np.random.default_rng(seed).integers(least, most, (count, 3), endpoint=True)
    shapes[1] = shapes[0]
    found = []
    for number, shape in enumerate(map(tuple, shapes)):
        values, mask = smooth(shape, number).astype(dtype), blob(shape, number)
        values[tuple(np.argwhere(mask)[0])] = 255 if number % 2 else 60
        found.append(gv.Volume(values, mask if masked else None))
    return found


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", DESCRIPTORS)
def test_a_row_does_not_depend_on_its_batch(backend, name, seed):
    descriptor = DESCRIPTORS[name](backend=backend)
    volumes = regions(5, seed, masked=seed == 0, dtype=[np.float32, np.uint8][seed])
    volumes += regions(2, seed, 1, 2, masked=seed == 0, dtype=volumes[0].array.dtype)[:1]
    alone = np.concatenate([descriptor.transform([volume]) for volume in volumes])
    assert np.isfinite(alone).mean() > 0.3
    assert_array_equal(descriptor.transform(volumes), alone)


def test_strays_are_found_in_each_region_of_a_batch(backend):
    table = gv.extract(regions(6, 3, 8, 12, masked=False), gv.GLCM3D(levels=4, backend=backend))
    assert table.stray_count.tolist() == [0, 1] * 3
    assert table.hi.max() <= 120


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_launches_and_waits_do_not_grow_with_the_regions_or_their_shapes(warm_costs, name):
    transform = DESCRIPTORS[name](backend="cuda").transform
    volumes = regions(9, 5, 9, 11)
    more = volumes + regions(12, 6, 7, 9)
    assert len({volume.array.shape for volume in more}) > 6
    few, many = warm_costs(lambda: transform(volumes)), warm_costs(lambda: transform(more))
    for cost in ("launches", "uploads", "downloads", "waits"):
        assert getattr(few, cost) == getattr(many, cost), cost


def test_nan_in_some_regions_does_not_break_up_their_batch(warm_costs):
    volumes = regions(12, 1, 6, 9, masked=False)
    for volume in volumes[::2]:
        volume.array[0] = np.nan
    transform = gv.GLCM3D(levels=4, percentiles=(0, 100), backend="cuda").transform
    assert_array_equal(transform(volumes), np.concatenate([transform([v]) for v in volumes]))
    assert warm_costs(lambda: transform(volumes)).kernels["count_pairs"].launches == 1
