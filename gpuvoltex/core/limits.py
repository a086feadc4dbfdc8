"""The memory and cores that this process may use: the machine's, a container's or a SLURM job's."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


def _control_files(controller: str, name: str) -> Iterator[list[str]]:
    """The words of this file in our control group and in those above it, whose limits hold too.

    In version 2 of the interface, the controller is "".
    """
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents) if controller in controllers.split(",") else ():
            with suppress(OSError):  # A container sees only the part from its own group down.
                yield (_CONTROL_GROUPS / controller / group / name).read_text().split()


def _slurm(name: str) -> int:
    setting = os.environ.get(f"SLURM_{name}", "")
    return int(setting) if setting.isdecimal() else 0


def _physical_memory() -> int:
    if sys.platform == "win32":
        import psutil

        return int(psutil.virtual_memory().total)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@cache
def memory_limit() -> int:
    """In bytes."""
    files = *_control_files("", "memory.max"), *_control_files("memory", "memory.limit_in_bytes")
    cores = _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or 1
    megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * cores
    limits = [int(words[0]) for words in files if words[0].isdecimal()] + [megabytes * 2**20]
    return min(filter(None, [_physical_memory(), *limits]))


@cache
def _core_quota() -> float:
    quotas, periods = (_control_files("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    pairs = [
        *_control_files("", "cpu.max"),
        *(q + p for q, p in zip(quotas, periods, strict=False)),
    ]
    limits = [math.ceil(int(quota) / int(period)) for quota, period in pairs if quota.isdecimal()]
    return min(filter(None, [math.inf, *limits, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")]))


def core_limit() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(cores or 1, _core_quota()))
