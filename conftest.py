"""Every test body runs on both backends: `cuda` on a GPU if there is one, else on the simulated."""

import importlib
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

import gpuvoltex as gv
from gpuvoltex.backends.cuda import probe

ON_GPU = bool(find_spec("cupy")) and probe.driver_obstacle() is None
SIMULATED = bool(
    not ON_GPU and sys.platform == "linux" and shutil.which("g++") and find_spec("cupy")
)
if not ON_GPU and os.environ.get("GPUVOLTEX_REQUIRE_GPU"):
    pytest.exit(f"a GPU is required, but {probe.obstacle().reason}", 1)
if SIMULATED:
    from tests import simulated_gpu
# So that no test reaches the GPU without asking for it.
os.environ["GPUVOLTEX_BACKEND"] = "numpy"


def pytest_report_header():
    return f"cuda backend: {'on a GPU' if ON_GPU else 'simulated' if SIMULATED else 'skipped'}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not (ON_GPU or SIMULATED):
        pytest.skip("there is no GPU, and the simulated one needs CuPy and g++ on Linux")


@pytest.fixture(autouse=True)
def _no_fault_goes_unseen(request):
    """A kernel's fault is reported by the next wait, which must belong to the same test."""
    yield
    if SIMULATED and request.node.get_closest_marker("cuda"):
        simulated_gpu.finish_all_work()


@pytest.fixture(params=["numpy", pytest.param("cuda", marks=pytest.mark.cuda)])
def backend(request):
    return request.param


@pytest.fixture
def cupy():
    return importlib.import_module("cupy")


@pytest.fixture
def can_simulate():
    return SIMULATED


@pytest.fixture
def simulator():
    if not SIMULATED:
        pytest.skip("this needs the simulated GPU")
    return simulated_gpu


@pytest.fixture
def warm_costs(simulator):
    """Gives what a job asks of the GPU when it is run for the second time."""

    def count(job):
        job()
        with simulator.counted() as costs:
            job()
        return costs

    return count


@pytest.fixture
def simulated(backend):
    """Whether this run's kernels are simulated, and so too slow for a large input."""
    return SIMULATED and backend == "cuda"


@pytest.fixture
def threads():
    yield gv.set_num_threads
    gv.set_num_threads(None)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("GPUVOLTEX_TEST_DATA"):
        pytest.skip("GPUVOLTEX_TEST_DATA does not name the folder of public test data")
    return Path(os.environ["GPUVOLTEX_TEST_DATA"])


@pytest.fixture(scope="session")
def ct_phantom(data):
    folder = data / "ibsi1_ct_phantom" / "nifti"
    return gv.read(folder / "image" / "phantom.nii.gz", folder / "mask" / "mask.nii.gz")


@pytest.fixture(scope="session")
def brain(data):
    return gv.read(data / "mri_contrast_native" / "T1W" / "patient01_study1.nii.gz").array


@pytest.fixture
def run(capsys, threads):
    from gpuvoltex.cli.app import main

    def gpuvoltex(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return gpuvoltex
