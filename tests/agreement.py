"""The tolerances of docs/definitions.md."""

import numpy as np
from numpy.testing import assert_allclose


def assert_measures(found, expected):
    """Along the last axis, Haralick's 14 of equal counts."""
    found, expected = (np.reshape(part, (-1, 14)) for part in (found, expected))
    assert_allclose(found[:, :12], expected[:, :12], rtol=1e-9, atol=1e-11)
    assert_allclose(found[:, 12:], expected[:, 12:], rtol=0, atol=1e-6)


def assert_features(found, expected):
    """Those made from codes that are computed in float32. Each column is its own scale."""
    assert_allclose(found, expected, rtol=0.005, atol=1e-9)


def assert_denoised_shares(found, expected):
    """A coefficient at BM3D's threshold may fall either way, and so move a few pixels' codes."""
    assert_allclose(found, expected, rtol=0, atol=0.003)
    assert_allclose(found, expected, rtol=0.1, atol=1e-4)


def psnr(image, clean):
    return 10 * np.log10(255**2 / np.mean((np.asarray(image, float) - clean) ** 2))
