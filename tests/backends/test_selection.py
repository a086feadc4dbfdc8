import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from gpuvoltex import backends
from gpuvoltex.backends.cuda import probe
from tests.volumes import smooth


@pytest.fixture
def obstacle(monkeypatch):
    monkeypatch.delenv("GPUVOLTEX_BACKEND")
    return lambda *found: monkeypatch.setattr(probe, "obstacle", lambda: probe.Obstacle(*found))


def test_with_no_gpu_auto_is_the_cpu_and_cuda_is_an_error(obstacle):
    obstacle("install this", False)
    assert backends.select().name == "numpy"
    with pytest.raises(gv.BackendError, match="install this"):
        gv.quantize([[1, 2]], backend="cuda")


def test_an_unusable_gpu_is_reported_once(obstacle):
    obstacle("mend that", True)
    with pytest.warns(RuntimeWarning, match="mend that") as caught:
        assert [backends.select().name for _ in range(3)] == ["numpy"] * 3
    assert len(caught) == 1


@pytest.mark.cuda
def test_auto_takes_a_gpu_that_works_unless_the_environment_says(monkeypatch):
    assert (backends.select().name, backends.select("cuda").name) == ("numpy", "cuda")
    monkeypatch.delenv("GPUVOLTEX_BACKEND")
    assert backends.select().name == "cuda"
    monkeypatch.setenv("GPUVOLTEX_BACKEND", "fast")
    with pytest.raises(ValueError, match="GPUVOLTEX_BACKEND must be"):
        backends.select()


@pytest.mark.cuda
def test_a_failed_test_kernel_names_the_fix(monkeypatch):
    from gpuvoltex.backends.cuda import primitives

    monkeypatch.setattr(primitives, "probe", lambda: 1 / 0)
    found = probe._first_launch.__wrapped__()
    assert found.gpu_present
    assert "ZeroDivisionError" in found.reason
    assert ".[cuda12]" in found.reason


def _describe(seed, backend="numpy", side=52):
    return gv.FusedTexture(noise_sigma=0, backend=backend).transform(
        [smooth((side,) * 3, seed)] * 5
    )


def test_concurrent_callers_get_the_same_results(backend, simulated):
    describe = partial(_describe, backend=backend, side=10 if simulated else 52)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(describe, range(4)))
    assert_array_equal(found, list(map(describe, range(4))))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_forked_workers_after_a_first_call(threads):
    threads(2)
    expected = [_describe(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(_describe, range(2)).get(120), expected)


def test_threads_follow_the_environment(monkeypatch, threads):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert gv.get_num_threads() == 3
    monkeypatch.setenv("NUMBA_NUM_THREADS", "5")
    assert gv.get_num_threads() == 5
    threads(7)
    assert gv.get_num_threads() == 7


def test_arrays_need_no_file_format_and_nothing_of_dask():
    program = (
        "import sys, gpuvoltex as gv; gv.FusedTexture; gv.quantize([[1, 2]]); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert not {"nibabel", "SimpleITK", "distributed", "cupy", "typer", "pydicom"} & set(
        loaded.stdout.split()
    )
