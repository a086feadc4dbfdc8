"""Finding out whether a kernel really launches here and, if not, what to do about it."""

import atexit
import contextlib
import ctypes
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpuvoltex.core.errors import BackendError

_INSTALL = (
    "install CuPy for your CUDA version from gpuvoltex's folder, with"
    ' pip install ".[cuda12]" or pip install ".[cuda13]"'
)
USUAL_KERNEL_CACHE = "~/.cupy/kernel_cache"

_started_in: int | None = None


class Obstacle(NamedTuple):
    reason: str
    gpu_present: bool


def obstacle() -> Obstacle | None:
    """What keeps the current GPU from being used."""
    if _started_in not in (None, os.getpid()):
        return Obstacle(
            'CUDA does not survive a fork; start workers with the "spawn" method', gpu_present=True
        )
    if found := _first_launch():
        return found
    from gpuvoltex.backends.cuda import self_test

    failure = self_test.failure()
    return Obstacle(failure, gpu_present=True) if failure else None


def run_self_test(complete: bool = True) -> Obstacle | None:
    """Check every kernel program afresh, or else just see that the main one has been checked."""
    if not _first_launch():
        from gpuvoltex.backends.cuda import self_test

        with contextlib.suppress(BackendError):
            if complete:
                self_test.run_all_afresh()
            self_test.require("cooccurrence-shared")
    return obstacle()


def visible_gpus() -> list[str]:
    """Each GPU as CUDA_VISIBLE_DEVICES would name it."""
    if found := driver_obstacle():
        raise BackendError(f"there is no GPU to use: {found.reason}")
    count = ctypes.c_int()
    _driver().cuDeviceGetCount(ctypes.byref(count))
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[: count.value] if named else [str(n) for n in range(count.value)]


def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def driver_obstacle() -> Obstacle | None:
    """Asks the driver itself, since CuPy may be missing, and is slow to import."""
    try:
        driver = _driver()
    except OSError:
        needs = f"it needs an NVIDIA GPU with its driver; then {_INSTALL}"
        return Obstacle(f"no NVIDIA driver was found: {needs}", gpu_present=False)
    status = driver.cuInit(0)
    if status in (34, 100):  # CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE
        return Obstacle("the NVIDIA driver sees no GPU: check CUDA_VISIBLE_DEVICES", False)
    if status:
        return Obstacle(f"the NVIDIA driver did not start (error {status}): check nvidia-smi", True)
    return None


def find_room_for_kernels() -> None:
    """CuPy cannot even be imported if it has nowhere to keep what it compiles."""
    usual = Path(USUAL_KERNEL_CACHE).expanduser()
    nearest = next(folder for folder in (usual, *usual.parents) if os.access(folder, os.F_OK))
    if "CUPY_CACHE_DIR" not in os.environ and not os.access(nearest, os.W_OK):
        os.environ["CUPY_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="gpuvoltex-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


@cache
def _first_launch() -> Obstacle | None:
    global _started_in
    if found := driver_obstacle():
        return found
    _started_in = os.getpid()
    try:
        find_room_for_kernels()
        from gpuvoltex.backends.cuda import primitives

        primitives.probe()
    except ModuleNotFoundError as error:
        return Obstacle(f"{error.name} is not installed: {_INSTALL}", gpu_present=True)
    except Exception as error:  # A broken CUDA installation fails in any number of ways.
        failure = f"{type(error).__name__}: {error}"
        return Obstacle(f"a test kernel failed ({failure}): {_INSTALL}", gpu_present=True)
    return None
