"""Every test body runs on both backends: `cuda` on a GPU if one works, and else in the emulator."""

import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest

import gpuvoltex as gv
from gpuvoltex.backends.cuda import probe

_obstacle = probe.obstacle()
ON_GPU = _obstacle is None
if not ON_GPU:
    if os.environ.get("GPUVOLTEX_REQUIRE_GPU"):
        pytest.exit(f"a GPU is required, but {_obstacle.reason}", 1)
    from tests import emulator

    emulator.install()
# So that no test reaches the emulator, or the GPU, without asking for it.
os.environ["GPUVOLTEX_BACKEND"] = "numpy"


def pytest_report_header():
    return f"cuda backend: {'on a GPU' if ON_GPU else 'in the emulator, as there is no GPU'}"


def pytest_runtest_setup(item):
    can_emulate = sys.platform == "linux" and shutil.which("g++")
    if item.get_closest_marker("cuda") and not (ON_GPU or can_emulate):
        pytest.skip("there is no GPU, and the emulator needs g++ on Linux")


@pytest.fixture(params=["numpy", pytest.param("cuda", marks=pytest.mark.cuda)])
def backend(request):
    return request.param


@pytest.fixture
def cupy():
    return importlib.import_module("cupy")


@pytest.fixture
def ledger(cupy):
    if ON_GPU:
        pytest.skip("only the emulator counts launches and transfers")
    gv.quantize([[0, 1]], backend="cuda")
    cupy.ledger.clear()
    return cupy.ledger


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
