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
    "linear": lambda **more: gv.IGLCM3D(levels=6, resample=1.3, round_values=True, **more),
    "cubic": lambda **more: gv.IBSITexture(
        levels=5, resample=(1, 0.8, 1.2), interpolation="cubic", outliers=1.5, **more
    ),
}


def regions(count, seed, least=1, most=12, masked=True, dtype=np.float32):
    """Every other one has a hot voxel. The first two are of one shape."""
    shapes = np.random.default_rng(seed).integers(least, most, (count, 3), endpoint=True)
    shapes[1] = shapes[0]
    found = []
    for number, shape in enumerate(map(tuple, shapes)):
        values, mask = smooth(shape, number).astype(dtype), blob(shape, number)
        values[tuple(np.argwhere(mask)[0])] = 255 if number % 2 else 60
        found.append(gv.Volume(values, mask if masked else None, (2, 1, 1 + number / 999)))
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
    if name in ("linear", "cubic"):
        volumes[0].mask[:5] = False  # Cropping is skipped unless some region needs it.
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


def on_device(volumes):
    import cupy

    return [gv.Volume(cupy.asarray(v.array), cupy.asarray(v.mask * np.uint8(3))) for v in volumes]


def segmented(volumes):
    return [gv.Volume(np.indices(v.array.shape)[0] // 6 * 9.5, v.mask) for v in volumes]


@pytest.mark.parametrize("prepared", [on_device, segmented])
def test_nor_do_they_for_inputs_on_the_device_or_segmented_ones(warm_costs, prepared):
    descriptor = gv.BM3DELBP3D(radii=1, planes="xy", backend="cuda")
    volumes = prepared(regions(21, 5, 9, 11))
    few, many = (warm_costs(lambda n=n: descriptor.transform(volumes[:n])) for n in (10, 21))
    assert (few.launches, few.waits) == (many.launches, many.waits)
    assert_array_equal(descriptor.transform(volumes)[-1], descriptor.transform(volumes[-1:])[0])


@pytest.mark.cuda
@pytest.mark.parametrize(("labels", "message"), [(0, "is empty"), ([3, 7], "has the labels 3, 7;")])
def test_a_wrong_mask_among_others_on_the_device_is_named(labels, message):
    import cupy

    volumes = on_device(regions(3, 0, 4, 6))
    volumes[1].mask[...] = cupy.asarray(np.resize(labels, volumes[1].mask.shape))
    with pytest.raises(ValueError, match=f"sample 1: the mask {message}"):
        gv.GLCM3D(backend="cuda").transform(volumes)


def test_nan_in_one_region_changes_no_bit_of_the_others(backend):
    volumes = regions(4, 2, 7, 12, masked=False)
    volumes[2].array[:3] = np.nan
    transform = gv.FusedTexture(levels=4, radii=1, backend=backend).transform
    assert_array_equal(transform(volumes), np.concatenate([transform([v]) for v in volumes]))


def test_labels_that_fail_cost_one_more_pass_for_each_cause(warm_costs):
    labels = 1 + np.arange(40).repeat(3)[:, None, None] + np.zeros((3, 3), int)
    values = np.where(labels % 3 == 0, -5.0, smooth(labels.shape))
    values[labels % 3 == 1] *= 1e-3
    descriptor = gv.GLCM3D(resegment=(0, None), bin_width=1e-3, backend="cuda")
    statuses = gv.extract(gv.Volume(values, labels), descriptor).extraction_status
    assert statuses[::3].eq("ok").all()
    assert statuses[1::3].str.contains("more than 1,024 levels").all()
    assert statuses[2::3].str.contains("resegmentation leaves no voxel").all()
    costs = warm_costs(lambda: gv.extract(gv.Volume(values, labels), descriptor))
    assert costs.kernels["value_stats"].launches == 3
