import pickle
import tracemalloc
from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gpuvoltex as gv
from tests import oracles
from tests.volumes import DTYPES, blob, random_case, smooth

VOLUMES = [smooth((9, 10, 11), seed, blur) for seed, blur in enumerate([0, 1, 2, 0, 1, 2])]
LABELS = ["rough", "mild", "smooth"] * 2


def _coded(volume, radius=1, mask=None):
    codes = oracles.codes(volume, radius, mask)
    return codes[codes >= 0]


def _shares(words, codes):
    return [(codes & int(care) == value).mean() for care, value in words]


@pytest.mark.parametrize("seed", range(len(DTYPES)))
def test_codes_follow_the_definition(backend, seed):
    volume, radius = random_case(seed, least=2, most=13)[0], 1 + seed % 3 // 2
    if volume.dtype.kind == "f":
        volume[1, 1, 1] = np.nan
    found = gv.pattern_codes(volume, radius, backend=backend)
    assert found.dtype == np.uint32
    assert_array_equal(found, oracles.codes(volume, radius).astype(np.uint32))


def test_codes_compare_values_as_given_in_batches_and_wide_rows(backend):
    huge = np.random.default_rng(0).integers(0, 3, (2, 3, 4, 2100)) + 2**62
    assert_array_equal(
        gv.pattern_codes(huge, backend=backend), [oracles.codes(v) for v in huge - 2**62]
    )


def test_the_trees_splits_are_those_of_a_plain_search(backend):
    tree = gv.TreeLBP3D(min_share=0.03, min_gain=0.004, backend=backend).fit(VOLUMES, LABELS)
    codes = [_coded(volume) for volume in VOLUMES]
    labels = np.repeat([0, 1, 2] * 2, len(codes[0]))
    paths = oracles.tree_paths(np.concatenate(codes), labels, 0.03 * len(labels), 0.004)
    assert len(paths) > 20
    assert tree.words_[0].tolist() == [
        [sum(1 << b for b, _ in p), sum(v << b for b, v in p)] for p in paths
    ]
    assert list(tree.get_feature_names_out()) == [f"tree_leaf{n}" for n in range(len(paths))]


@pytest.mark.parametrize("leaves", [1, 7, 300])
def test_the_row_is_the_share_of_coded_voxels_in_each_leaf(backend, leaves):
    tree = gv.TreeLBP3D(max_leaves=leaves, radii=(1, 2), min_share=0, backend=backend).fit(
        VOLUMES, LABELS
    )
    assert len(tree.words_[0]) == leaves
    volume, mask = smooth((12, 13, 30), 9), blob((12, 13, 30))
    volume[5, 5, 5:9] = np.nan
    expected = [
        s for r, words in enumerate(tree.words_, 1) for s in _shares(words, _coded(volume, r, mask))
    ]
    assert_allclose(tree.transform([gv.Volume(volume, mask)])[0], expected, rtol=1e-14)
    assert tree.get_feature_names_out()[leaves] == "tree_r2_leaf0"


def test_counts_stay_exact_when_they_are_large(backend):
    tree = gv.TreeLBP3D(max_leaves=300, min_share=0, backend=backend).fit(VOLUMES, LABELS)
    volume = smooth((5, 130, 101), blur=3)
    expected = _shares(tree.words_[0], gv.pattern_codes(volume).astype(int))
    assert_allclose(tree.transform([volume])[0], expected, rtol=1e-14)


def test_the_default_tree_grows_where_no_single_bit_tells_the_classes_apart():
    noise = np.random.default_rng(0).random((2, 50, 50, 50))
    volumes = [
        ndimage.gaussian_filter(n, blur, mode="wrap")
        for n, blur in zip(noise, (0.6, 1), strict=True)
    ]
    first, second = gv.TreeLBP3D().fit_transform(volumes, [0, 1])
    assert len(first) == 256
    assert abs(first - second).sum() > 0.5


def test_dominant_patterns_are_the_commonest_codes(backend):
    counts = Counter(np.concatenate([_coded(volume) for volume in VOLUMES]).tolist())
    commonest = sorted(counts, key=lambda code: (-counts[code], code))[:20]
    dominant = gv.DominantLBP3D(n_patterns=20, backend=backend).fit(VOLUMES)
    assert list(dominant.get_feature_names_out()) == [f"dominant_{code}" for code in commonest]
    assert_allclose(
        dominant.transform(VOLUMES[2:3])[0], [(_coded(VOLUMES[2]) == c).mean() for c in commonest]
    )


def test_invariant_patterns_ignore_the_24_rotations_but_not_a_mirror(backend):
    tree = gv.TreeLBP3D(invariant=True, backend=backend).fit(VOLUMES, LABELS)
    turned = {}
    for a, b, c in product(range(4), repeat=3):
        volume = np.rot90(np.rot90(np.rot90(VOLUMES[1], a, (0, 1)), b, (0, 2)), c, (1, 2))
        turned[volume.shape, volume.tobytes()] = volume
    assert len(turned) == 24
    rows = tree.transform([*turned.values(), VOLUMES[1][::-1]])
    assert_array_equal(rows[1:24], rows[:23])
    assert (rows[24] != rows[0]).any()
    least = np.min(
        [
            oracles.codes(
                np.rot90(
                    np.rot90(np.rot90(VOLUMES[1][:3, :3, :3], a, (0, 1)), b, (0, 2)), c, (1, 2)
                )
            )
            for a, b, c in product(range(4), repeat=3)
        ]
    )
    assert gv.pattern_codes(VOLUMES[1], invariant=True, backend=backend)[0, 0, 0] == least


def test_sampling_depends_on_the_seed_alone(backend):
    volumes = [smooth((30, 14, 15), seed, seed % 2) for seed in range(4)]

    def words(**settings):
        return gv.TreeLBP3D(n_codes=2000, **settings).fit(volumes, [0, 1, 0, 1]).words_[0].tolist()

    assert words(backend=backend) == words(backend=backend, max_memory=100_000) == words()
    assert words(random_state=1) != words()


def test_slabs_give_the_same_bits(backend):
    tree = gv.TreeLBP3D(radii=[2], backend=backend).fit(VOLUMES, LABELS)
    sample = [smooth((30, 20, 21))]
    assert_array_equal(
        tree.transform(sample), tree.set_params(max_memory=100_000).transform(sample)
    )


def test_a_thousand_scans_fit_in_bounded_memory(tmp_path):
    for blur in range(2):
        np.save(tmp_path / f"{blur}.npy", smooth((40, 40, 40), blur=blur))
    tree = gv.TreeLBP3D(n_codes=100_000, max_memory="50MB")
    tree.fit([tmp_path / "0.npy", tmp_path / "1.npy"], [0, 1])
    tracemalloc.start()
    tree.fit([tmp_path / f"{n % 2}.npy" for n in range(1000)], np.arange(1000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # The scans are 512 MB.


@pytest.mark.parametrize("kind", [gv.TreeLBP3D, gv.DominantLBP3D])
def test_it_is_a_transformer_that_must_be_fitted(kind):
    fitted = kind().fit(VOLUMES, LABELS)
    assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).transform(VOLUMES),
        clone(fitted).fit_transform(VOLUMES, LABELS),
    )
    with pytest.raises(NotFittedError):
        clone(fitted).transform(VOLUMES)
    with pytest.warns(gv.TextureWarning, match="no region voxel has all its neighbours"):
        assert np.isnan(fitted.transform([VOLUMES[0][:2]])).all()


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({}, None, "needs a label"),
        ({}, ["a"] * 6, "two classes"),
        ({}, LABELS[:5], "6 samples"),
        ({}, [*LABELS[:5], np.nan], "sample 5 has no label"),
        ({"radii": [6]}, LABELS, "neighbours at radius 6"),
        ({"value_range": (0, 1)}, LABELS, "as given"),
        ({"max_leaves": 5000}, LABELS, "4,096"),
    ],
)
def test_refusals(settings, labels, message):
    with pytest.raises(ValueError, match=message):
        gv.TreeLBP3D(**settings).fit(VOLUMES, labels)
