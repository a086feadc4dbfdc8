"""Float32 values below 1.2e-38 count on a GPU as they do on the CPU, though CuPy flushes them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuvoltex as gv
from gpuvoltex.core.arrays import to_host
from tests.volumes import smooth

pytestmark = pytest.mark.cuda
TINY = ((smooth((6, 12, 13)) - 40) * 1e-40).astype(np.float32)
TINY[:, :3, :3] = abs(TINY[:, :3, :3])  # These serve as matrices.


def ibsi(volume, backend, **settings):
    descriptor = gv.IBSITexture(families=["stats", "glcm"], backend=backend, **settings)
    return descriptor.transform([gv.Volume(volume, spacing=(1, 1, 1))])


JOBS = {
    "quantize": lambda v, b: gv.quantize(v, backend=b),
    "percentiles": lambda v, b: gv.quantize(v, percentiles=(10, 90), backend=b),
    "codes": lambda v, b: gv.pattern_codes(v, backend=b),
    "haralick": lambda v, b: gv.haralick(v[:, :3, :3], backend=b),
    "patterns": lambda v, b: gv.LBP2D(backend=b).transform([v]),
    "stats": ibsi,
    "resegment": lambda v, b: ibsi(v, b, resegment=(0, None), outliers=1.5),
    "resample": lambda v, b: ibsi(v, b, resample=1.4),
    "no denoising": lambda v, b: gv.bm3d(v, 0, backend=b),
}


@pytest.fixture(params=["host", "device"])
def tiny(request, cupy):
    return TINY if request.param == "host" else cupy.asarray(TINY)


def test_eight_tiny_steps_fill_four_levels():
    steps = (np.arange(8) * 1e-40).astype(np.float32)
    assert gv.quantize(steps[None], 4, backend="cuda").tolist() == [[0, 0, 1, 1, 2, 2, 3, 3]]


@pytest.mark.parametrize("job", JOBS)
def test_the_backends_agree(tiny, job):
    assert_allclose(to_host(JOBS[job](tiny, "cuda")), JOBS[job](TINY, "numpy"), rtol=1e-6)


def test_float32_results_may_be_tiny_too(tiny):
    for call in (
        lambda v, b: gv.gradient(v, backend=b)[0],
        lambda v, b: gv.bm3d(v, 1e-40, backend=b),
    ):
        expected = call(TINY, "numpy").astype(float)
        assert_allclose(to_host(call(tiny, "cuda")), expected, atol=1e-3 * expected.max(), rtol=0)
    assert_array_equal(gv.bm3d(TINY.astype(float), 0, backend="cuda"), TINY)
