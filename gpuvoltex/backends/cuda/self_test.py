"""A GPU proves each kernel program on known answers before any result of it is used.

A compiler, a driver or a card can be wrong in silence. The verdict is kept beside CuPy's compiled
kernels, for each combination of those three and of our own release.
"""

import contextlib
import hashlib
import os
import shutil
import threading
from functools import cache
from pathlib import Path

import cupy

import gpuvoltex
from gpuvoltex.backends import known_answers
from gpuvoltex.backends.cuda import probe, sources
from gpuvoltex.core.errors import BackendError
from gpuvoltex.core.files import replaced

PASSED = "passed"
_OUT_OF_MEMORY = 2  # To the driver and to the runtime alike.

_one_at_a_time = threading.RLock()
_under_test: set[str] = set()


@cache
def _folder(device: int) -> Path:
    runtime, card = cupy.cuda.runtime, cupy.cuda.runtime.getDeviceProperties(device)
    identity = (
        (card["name"], card["uuid"], runtime.driverGetVersion()),
        (cupy.cuda.nvrtc.getVersion(), cupy.__version__, gpuvoltex.__version__, sources.digest()),
    )
    kernel_cache = Path(os.environ.get("CUPY_CACHE_DIR", probe.USUAL_KERNEL_CACHE)).expanduser()
    return kernel_cache / "gpuvoltex" / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


@cache
def _verdicts(device: int) -> dict[str, str]:
    files = _folder(device).glob("[!.]*")
    return {file.name: file.read_text(encoding="utf-8") for file in files}


def verdicts() -> dict[str, str]:
    """For each case that the current GPU has run: `PASSED`, or what went wrong."""
    return _verdicts(cupy.cuda.runtime.getDevice())


def failure() -> str | None:
    """Why the current GPU is not to be trusted, if it has failed a case."""
    for case, verdict in list(verdicts().items()):
        if verdict != PASSED:
            return (
                f'this GPU failed the self-test "{case}" ({verdict}); update the NVIDIA driver and'
                " CuPy, and run gpuvoltex info --self-test"
            )
    return None


def require(case: str) -> None:
    """Run this case unless the current GPU already has, and raise unless it passed."""
    if verdicts().get(case) == PASSED:
        return
    with _one_at_a_time:
        if case in _under_test:  # These are the case's own launches.
            return
        if case not in verdicts():
            _record(case, verdict_on(case))
    if verdicts()[case] != PASSED:
        raise BackendError(failure())


def verdict_on(case: str) -> str:
    """Run the case on the current GPU."""
    from gpuvoltex.backends.cuda.backend import CudaBackend

    cupy.cuda.get_current_stream().synchronize()  # An earlier kernel's fault is not this one's.
    with _one_at_a_time:
        _under_test.add(case)
        try:
            wrong = known_answers.wrong_results(case, CudaBackend.for_memory(2**30))
        except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
            if error.status == _OUT_OF_MEMORY:
                raise MemoryError(error) from None  # That says nothing of the kernels.
            return str(error)
        finally:
            _under_test.remove(case)
    return f"wrong {', '.join(wrong)}" if wrong else PASSED


def _record(case: str, verdict: str) -> None:
    verdicts()[case] = verdict
    folder = _folder(cupy.cuda.runtime.getDevice())
    with contextlib.suppress(OSError):  # It is then run again in the next process.
        folder.mkdir(parents=True, exist_ok=True)
        with replaced(folder / case) as draft:
            draft.write_text(verdict, encoding="utf-8")


def run_all_afresh() -> None:
    """Forget the current GPU's verdicts, and `require` every case."""
    shutil.rmtree(_folder(cupy.cuda.runtime.getDevice()), ignore_errors=True)
    verdicts().clear()
    for case in known_answers.CASES:
        require(case)
