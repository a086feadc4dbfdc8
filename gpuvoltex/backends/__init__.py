"""Choosing where the primitives run."""

import os
import warnings
from functools import cache

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.checks import choice
from gpuvoltex.core.errors import BackendError
from gpuvoltex.core.memory import budget

BACKENDS = ("auto", "numpy", "cuda")


def select(requested: str = "auto", max_memory: int | str | None = None) -> Backend:
    """The backend of this name. "auto" follows GPUVOLTEX_BACKEND, else takes a GPU that works."""
    from gpuvoltex.backends.cuda import probe

    name, memory = choice("backend", requested, BACKENDS), budget(max_memory)
    if name == "auto":
        name = choice("GPUVOLTEX_BACKEND", os.environ.get("GPUVOLTEX_BACKEND") or "auto", BACKENDS)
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


def _numpy(memory: int) -> Backend:
    from gpuvoltex.backends.numpy.backend import NumpyBackend

    return NumpyBackend.for_memory(memory)


@cache
def _report_once(reason: str) -> None:
    warnings.warn(f"using the CPU although there is a GPU: {reason}", RuntimeWarning, stacklevel=4)
