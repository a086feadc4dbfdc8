import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex.core.bm3d_profiles import PROFILES
from tests import oracles
from tests.agreement import psnr
from tests.volumes import smooth


def _noisy(clean, sigma=18, seed=0):
    return clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)


@pytest.mark.parametrize(
    ("shape", "profile"),
    [
        *(
            (shape, "default")
            for shape in [(1, 1), (3, 17), (8, 8), (12, 12), (31, 37), (70, 13), (9, 131)]
        ),
        ((5, 6), "quality"),
        ((23, 70), "quality"),
    ],
)
def test_it_is_the_algorithm_of_the_plain_oracle(backend, shape, profile):
    image = _noisy(2 * smooth(shape, blur=2))
    found = gv.bm3d(image, 18, profile=profile, backend=backend)
    assert found.dtype == np.float32
    error = abs(found - oracles.bm3d(image, 18, PROFILES[profile]))
    # Distances are compared to 13 bits, so two nearly equal candidates may change places.
    assert np.median(error) < 0.01
    assert error.mean() < 0.05


@pytest.mark.cuda
@pytest.mark.parametrize("profile", PROFILES)
def test_the_backends_agree(profile):
    clean = 2 * smooth((2, 67, 45), blur=2)
    cpu, gpu = (gv.bm3d(_noisy(clean), 18, profile=profile, backend=b) for b in ("numpy", "cuda"))
    assert psnr(cpu, clean) == pytest.approx(psnr(gpu, clean), abs=0.02)
    assert psnr(cpu, clean) > psnr(_noisy(clean), clean) + 5
    assert abs(cpu - gpu).mean() < 0.002


def _points():
    image = np.zeros((19, 23))
    image[3, 4] = image[11, 20] = 1e6
    return image


@pytest.mark.parametrize("sigma", [0, 1e-30, 1e-3, 18, 1e30])
@pytest.mark.parametrize("image", [np.zeros((13, 11)), _points(), smooth((17, 19)) > 60])
def test_hard_inputs_give_finite_results(backend, image, sigma):
    found = gv.bm3d(image, sigma, backend=backend)
    assert found.shape == image.shape
    assert np.isfinite(found).all()
    if sigma < 1e-20 or not image.any():
        assert_allclose(found, image, atol=1e-6 * image.max())


def test_gain_and_offset_pass_through(backend):
    image = _noisy(smooth((20, 21)))
    expected = gv.bm3d(image, 18, backend=backend) * 4 - 1000
    assert_allclose(gv.bm3d(image * 4 - 1000, 72, backend=backend), expected, atol=0.05)


def test_an_image_does_not_depend_on_its_batch(backend):
    images = _noisy(smooth((2, 2, 14, 18))) * np.reshape([1, 5, 0.1, 2], (2, 2, 1, 1))
    alone = [[gv.bm3d(image, 18, backend=backend) for image in row] for row in images]
    assert_array_equal(gv.bm3d(images, 18, backend=backend), alone)


def test_a_slice_of_4200_by_3000():
    found = gv.bm3d(np.random.default_rng(0).standard_normal((4200, 3000), np.float32), 1)
    assert found.shape == (4200, 3000)
    assert found.std() < 0.1


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.array([[[1, 2]], [[1, np.nan]]]), {"sigma": 1}, "image 1: it holds NaN"),
        (np.array([[1, np.inf]]), {"sigma": 1}, "infinite"),
        (np.array([[1, 1e40]]), {"sigma": 1}, "too large for a float32"),
        (np.ones((9, 9)), {"sigma": -1}, "sigma must be"),
        (np.ones((9, 9)), {"sigma": 1, "profile": "best"}, "'default', 'quality'"),
    ],
)
def test_bad_input_is_refused(backend, image, settings, message):
    with pytest.raises(ValueError, match=message):
        gv.bm3d(image, **settings, backend=backend)


def _behind_the_package(images):
    package = pytest.importorskip("bm3d")
    gaps = []
    for seed, image in enumerate(images):
        noisy = _noisy(image, seed=seed)
        theirs = psnr(package.bm3d(noisy / 255, 18 / 255) * 255, image)
        gaps.append(
            [theirs - psnr(gv.bm3d(noisy, 18, profile=p), image) for p in ("default", "quality")]
        )
    return np.mean(gaps, axis=0)


def test_quality_on_photographs():
    photos = pytest.importorskip("skimage.data")
    images = photos.camera(), photos.astronaut()[..., 1], photos.coins(), photos.chelsea()[..., 1]
    assert (_behind_the_package([image[100:260, 140:300] for image in images]) < [0.25, 0.1]).all()


def test_quality_on_ct_and_mr(ct_phantom, brain):
    ct, mr = (255 * oracles.unit(volume, ...) for volume in (ct_phantom.array, brain))
    assert (_behind_the_package([ct[30], ct[:, 90], mr[16], mr[:, 64]]) < [0.25, 0.1]).all()


def test_the_reference_denoiser_is_the_package():
    package = pytest.importorskip("bm3d")
    image = oracles.unit(_noisy(smooth((20, 24))), ...)
    assert_allclose(gv.bm3d(image, 0.1, denoiser="reference"), package.bm3d(image, 0.1), atol=1e-3)
    assert np.isfinite(gv.bm3d(image[:8, :3], 0.1, denoiser="reference")).all()


def test_vectors_of_one_group_and_of_two_give_the_same_bits(tmp_path):
    """This runs the width that this processor does not use, which LLVM fits to its registers."""
    program = (
        "from gpuvoltex.backends.numpy import twins;"
        "twins.TWINS = 3 - twins.TWINS; twins.TWIN_LANES = 8 * twins.TWINS;"
        "import gpuvoltex as gv; from tests.volumes import smooth;"
        "from gpuvoltex.backends.numpy import bm3d_shrinkage;"
        "assert bm3d_shrinkage.TWINS == twins.TWINS;"
        "print(gv.bm3d(smooth((30, 71)), 18, backend='numpy').tolist())"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert json.loads(printed) == gv.bm3d(smooth((30, 71)), 18, backend="numpy").tolist()
