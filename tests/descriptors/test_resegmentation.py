import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex.core import paging
from tests import ibsi_oracles, oracles
from tests.volumes import blob, smooth

VOLUME, MASK = smooth((14, 26, 30)) + 0.3, blob((14, 26, 30))
DESCRIPTORS = {
    "glcm": gv.GLCM3D,
    "fused": lambda **settings: gv.FusedTexture(radii=[1], **settings),
    "tree": lambda **settings: gv.TreeLBP3D(**settings).set_params(max_leaves=8),
}


def _kept(volume, mask, low, high, deviations):
    region = mask & (volume >= low) & (volume <= high)
    inside = volume[region]
    return region & (abs(volume - inside.mean()) <= deviations * inside.std())


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_it_equals_rounding_and_masking_by_hand(name):
    rounded = np.rint(VOLUME)
    masks = MASK, ~MASK
    by_hand = [gv.Volume(rounded, _kept(rounded, mask, 40, 90, 1.5)) for mask in masks]
    ours = DESCRIPTORS[name](round_values=True, resegment=(40, 90), outliers=1.5)
    assert_array_equal(
        ours.fit_transform([gv.Volume(VOLUME, mask) for mask in masks], [0, 1]),
        DESCRIPTORS[name]().fit_transform(by_hand, [0, 1]),
    )


def test_zones_keep_their_distance_from_the_outline_before_resegmentation(backend):
    volume = smooth((9, 10, 11), blur=0.3)
    volume[0, 0, 0] = np.nan
    descriptor = gv.IBSITexture(families="gldzm", levels=6, resegment=(50, None), backend=backend)
    levels = oracles.levels_of(volume, 6, volume >= 50)
    expected = ibsi_oracles.features(volume, levels, 6, morphological_mask=~np.isnan(volume))
    assert_allclose(
        descriptor.transform([volume])[0],
        [expected[name] for name in descriptor.get_feature_names_out()],
    )
    assert expected["dzm_lde_3D"] > ibsi_oracles.features(volume, levels, 6)["dzm_lde_3D"]


@pytest.mark.parametrize(
    ("settings", "first_level"),
    [
        ({}, 1),
        ({"resegment": (-52, 500)}, 7),
        ({"resegment": (-np.inf, 500)}, 1),
        ({"resegment": (-52, 500), "value_range": (-20, 500)}, 4),
    ],
)
def test_where_bins_of_one_width_start(settings, first_level):
    table = gv.extract([np.array([[13, 27, 44]])], gv.IBSITexture(bin_width=10, **settings))
    assert table.ih_min[0] == first_level


def test_a_bound_is_not_rounded_to_the_values_type():
    volume = np.float32([[0.1, 0.2, 0.3, 0.4]])  # In float32, 0.1 is a little over a tenth.
    table = gv.extract([volume], gv.IBSITexture(families="stats", resegment=(None, 0.3)))
    assert table.voxel_count[0] == 2


def test_a_region_that_is_emptied_is_nan_with_its_reason():
    descriptor = gv.GLCM3D(resegment=(1000, 2000))
    with pytest.warns(gv.TextureWarning, match="sample 0: the features are NaN: resegmentation"):
        rows = descriptor.transform([VOLUME, VOLUME + 1000])
    assert np.isnan(rows).all(axis=1).tolist() == [True, False]
    with pytest.warns(gv.TextureWarning, match="label 1: resegmentation leaves no voxel"):
        table = gv.extract(gv.Volume(VOLUME + 1000 * MASK, 1 + MASK), descriptor)
    assert table.voxel_count.tolist() == [0, MASK.sum()]
    assert table.extraction_status.tolist() == [
        "resegmentation leaves no voxel in the region",
        "ok",
    ]


def test_a_volume_on_disk_gives_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 2000)
    np.save(tmp_path / "a.npy", VOLUME)
    descriptor = gv.GLCM3D(round_values=True, resegment=(20, 100), outliers=2)
    assert_array_equal(*descriptor.transform([VOLUME, np.load(tmp_path / "a.npy", "r")]))


@pytest.mark.cuda
def test_a_volume_on_the_device_is_preprocessed_there(cupy, warm_costs):
    settings = {"resample": 1.4, "round_values": True, "resegment": (20, 100), "outliers": 2}
    descriptor = gv.GLCM3D(levels=4, distances=[1], **settings)
    expected = descriptor.transform([gv.Volume(VOLUME, MASK, (1, 1, 1))])
    on_device = gv.Volume(cupy.asarray(VOLUME), cupy.asarray(MASK), (1, 1, 1))
    assert_allclose(
        descriptor.set_params(backend="cuda").transform([on_device]), expected, atol=1e-6
    )
    assert warm_costs(lambda: descriptor.transform([on_device])).download_bytes < VOLUME.size


@pytest.mark.parametrize(
    "settings", [{"resegment": (5, 1)}, {"resegment": 3}, {"outliers": 0}, {"outliers": "3"}]
)
def test_refusals(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        gv.GLCM3D(**settings).fit([])
