"""What this machine has, for `gpuvoltex info` and for the benchmarks' records."""

import contextlib
import os
import platform
from importlib import metadata
from pathlib import Path

import gpuvoltex
from gpuvoltex import backends
from gpuvoltex.backends.cuda import probe
from gpuvoltex.core.errors import BackendError
from gpuvoltex.core.limits import memory_limit
from gpuvoltex.core.threads import get_num_threads

_PACKAGES = (
    "numpy",
    "numba",
    "scipy",
    "scikit-learn",
    "cupy-cuda12x",
    "cupy-cuda13x",
    "distributed",
    "bm3d",
)


def describe_machine() -> dict[str, str]:
    facts = {"gpuvoltex": gpuvoltex.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    facts["system"] = f"{platform.system()} {platform.machine()}"
    facts["cpu"] = f"{_processor()}, {get_num_threads()} threads, {memory_limit() / 1e9:.0f} GB"
    try:
        facts["backend"] = backends.select().name
    except BackendError:
        facts["backend"] = "none"
    if chosen := os.environ.get("GPUVOLTEX_BACKEND"):
        facts["backend"] += f" (GPUVOLTEX_BACKEND={chosen})"
    obstacle = probe.obstacle()
    facts["gpu"] = f"not in use: {obstacle.reason}" if obstacle else _device()
    if not obstacle:
        facts["self-test"] = _self_test()
    return facts


def _self_test() -> str:
    from gpuvoltex.backends.cuda import self_test
    from gpuvoltex.backends.known_answers import CASES

    passed = f"{len(self_test.verdicts())} of {len(CASES)} passed"
    return passed + "; each of the others runs before its kernels' first use" * (
        len(self_test.verdicts()) < len(CASES)
    )


def _processor() -> str:
    from llvmlite import binding

    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.processor())} ({binding.get_host_cpu_name()})"


def _device() -> str:
    import cupy

    device = cupy.cuda.Device()
    found = cupy.cuda.runtime.getDeviceProperties(device.id)
    return (
        f"{found['name'].decode()}, compute capability {found['major']}.{found['minor']},"
        f" {device.mem_info[1] / 1e9:.0f} GB"
        f" (device {device.id} of {cupy.cuda.runtime.getDeviceCount()})"
    )
