"""Choosing where the primitives run."""

import os
import warnings
from functools import cache

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.checks import choice
from gpuvoltex.core.errors import BackendError
from gpuvoltex.core.memory import budget, reuse_freed_memory

BACKENDS = ("auto", "numpy", "cuda")


def select(requested: str = "auto", max_memory: int | str | None = None) -> Backend:
    """The backend of this name. "auto" follows GPUVOLTEX_BACKEND, else takes a GPU that works."""
    from gpuvoltex.backends.cuda import probe

    name, memory = _resolved(requested), budget(max_memory)
    reuse_freed_memory()
    if name == "numpy":
        return _numpy(memory)
    obstacle = probe.obstacle()
    if obstacle is None:
        from gpuvoltex.backends.cuda.backend import CudaBackend

        return CudaBackend.for_memory(memory)
    if name == "cuda":
        raise BackendError(f"the cuda backend cannot run: {obstacle.reason}")
    if obstacle.gpu_present:
        _report_once(obstacle.reason)
    return _numpy(memory)


def fallback(failure: BackendError, requested: str, max_memory: int | str | None) -> Backend:
    """The CPU, for a job under "auto" whose GPU has just failed a self-test. "cuda" raises."""
    if _resolved(requested) != "auto":
        raise failure
    _report_once(str(failure))
    return _numpy(budget(max_memory))


def _resolved(requested: str) -> str:
    if choice("backend", requested, BACKENDS) != "auto":
        return requested
    return choice("GPUVOLTEX_BACKEND", os.environ.get("GPUVOLTEX_BACKEND") or "auto", BACKENDS)


def _numpy(memory: int) -> Backend:
    from gpuvoltex.backends.numpy.backend import NumpyBackend

    return NumpyBackend.for_memory(memory)


@cache
def _report_once(reason: str) -> None:
    warnings.warn(f"using the CPU although there is a GPU: {reason}", RuntimeWarning, stacklevel=4)
