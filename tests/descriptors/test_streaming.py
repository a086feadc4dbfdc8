"""A volume cut into slabs, or kept on disk, gives the bits of the whole one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.core import paging
from gpuvoltex.features.ranks import percentiles_of
from gpuvoltex.regions.stack import Stack
from tests.volumes import blob, smooth

LITTLE = 100_000
SHAPE = 26, 23, 25


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(paging, "PIECE_VOXELS", 1500)


@pytest.mark.parametrize("masked", [False, True])
def test_slabs_give_the_same_bits(backend, masked):
    sample = [gv.Volume(smooth(SHAPE), blob(SHAPE) if masked else None)]
    settings = {"backend": backend, "distances": (1, 3)}
    whole = gv.FusedTexture(**settings).transform(sample)
    assert_array_equal(gv.FusedTexture(**settings, max_memory=LITTLE).transform(sample), whole)


def test_lbp2d_in_slabs(backend):
    sample = [smooth(SHAPE)]
    whole = gv.LBP2D(backend=backend).transform(sample)
    assert_array_equal(gv.LBP2D(backend=backend, max_memory=LITTLE).transform(sample), whole)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0), (1, 2, 0)])
def test_a_memory_map_in_any_order_with_a_mapped_mask_and_nan(small_pieces, tmp_path, order):
    volume, labels = smooth(SHAPE).astype(">f4"), blob(SHAPE) * np.float32(2.99995)
    volume[:, :12] = np.nan
    for name, array in (("volume", volume), ("labels", labels)):
        np.save(tmp_path / f"{name}.npy", array.transpose(order).copy())
    mapped = [
        np.load(tmp_path / f"{name}.npy", "r").transpose(np.argsort(order))
        for name in ("volume", "labels")
    ]
    streamed = gv.FusedTexture(percentiles=(2, 98), max_memory=LITTLE).transform(
        [gv.Volume(*mapped, mask_label=3)]
    )
    assert_array_equal(
        streamed, gv.FusedTexture(percentiles=(2, 98)).transform([gv.Volume(volume, labels)])
    )


def test_changes_to_a_copy_on_write_map_are_kept(small_pieces, tmp_path):
    np.save(tmp_path / "a.npy", smooth(SHAPE))
    private = np.load(tmp_path / "a.npy", "c")
    private[:] = smooth(SHAPE, 1)
    assert_array_equal(
        gv.GLCM3D(max_memory=LITTLE).transform([private]), gv.GLCM3D().transform([smooth(SHAPE, 1)])
    )
    assert_array_equal(private, smooth(SHAPE, 1))


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u4", "i8", "f4", "f8"])
def test_streamed_percentiles_are_numpys(dtype):
    values = (
        np.random.default_rng(0)
        .normal(0 if dtype[0] != "u" else 120, 25, (1, *SHAPE))
        .astype(dtype)
    )
    stack = Stack(backends.select("numpy").within(500), ["a"], values, None)
    wanted = [0, 0.37, 50, 99.9, 100]
    expected = np.percentile(values.astype(float), wanted)
    assert_allclose(percentiles_of(stack, [values.size], wanted)[0], expected, rtol=1e-14)


def test_running_out_of_memory_retries_smaller(backend, monkeypatch):
    samples = [smooth((40, 9, 10), seed) for seed in range(3)]
    expected = gv.IGLCM3D(backend=backend, levels=4).transform(samples)
    kind = type(backends.select(backend))
    real, limit = kind.quantize, 2000

    def scarce(_, values, *rest):
        if values.size > limit:
            raise MemoryError
        return real(values, *rest)

    monkeypatch.setattr(kind, "quantize", scarce)
    assert_array_equal(gv.IGLCM3D(backend=backend, levels=4).transform(samples), expected)
    limit = 0
    with pytest.raises(ValueError, match="sample 0: there is not enough memory"):
        gv.IGLCM3D(backend=backend).transform(samples)


def test_the_planes_between_far_parts_are_skipped_with_the_same_bits(monkeypatch):
    volume, mask = smooth((44, 46, 48)), np.zeros((44, 46, 48), bool)
    mask[:5, 2:8, 40:], mask[38:, 39:45, :6] = True, True
    tree = gv.TreeLBP3D().fit([volume, volume.T], [0, 1])
    for descriptor in (gv.FusedTexture(), tree):
        monkeypatch.undo()
        expected = descriptor.transform([gv.Volume(volume, mask)])
        monkeypatch.setattr("gpuvoltex.regions.stack._WORTH_A_LOOK", 1)
        assert_array_equal(descriptor.transform([gv.Volume(volume, mask)]), expected)
