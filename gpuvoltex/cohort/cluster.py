"""Spreading jobs over a Dask cluster. Workers read the files, and only rows come back."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gpuvoltex
from gpuvoltex import backends
from gpuvoltex.backends.cuda import probe
from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.rows import rows_of
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.threads import get_num_threads
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.engine.rows import Row
from gpuvoltex.regions.patches import Patching

_LARGEST_TASK = 64
_TASKS_PER_THREAD = 3
_LOOPBACK = "127.0.0.1"
_WITHOUT_OVERHEADS = {
    # Dask's setting has malloc map every array afresh, at a page fault for each 4 kB.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise ImportError(
            'clusters need Dask: pip install ".[dask]" in the folder of gpuvoltex'
        ) from error
    return distributed


@contextmanager
def connected(address: str) -> Iterator[Any]:
    with _distributed().Client(address, set_as_default=False) as client:
        yield client


@contextmanager
def local(workers: int | None, gpus: bool, threads: int | None) -> Iterator[Any]:
    """A cluster of processes on this machine; with `gpus`, one for each GPU.

    A Dask port runs any code that is sent to it, so these listen on loopback only, and ask for
    a certificate that other users of the machine do not have.
    """
    distributed = _distributed()
    devices = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in probe.visible_gpus()] if gpus else None
    settings = devices[:workers] if devices else [{}] * (workers or 1)
    share = str(threads or max(get_num_threads() // len(settings), 1))
    security = distributed.Security.temporary()
    common = {"host": _LOOPBACK, "protocol": "tls", "security": security, "dashboard": False}
    common["dashboard_address"] = f"{_LOOPBACK}:0"
    # Memory is bounded by max_memory; Dask's own guard would count a mapped volume and kill for it.
    worker = {**common, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
    specification = {
        number: {
            "cls": distributed.Nanny,
            "options": {**worker, "env": {**env, "NUMBA_NUM_THREADS": share}},
        }
        for number, env in enumerate(settings)
    }
    scheduler = {"cls": distributed.Scheduler, "options": {**common, "port": 0}}
    from dask import config

    with (
        config.set(_WITHOUT_OVERHEADS),
        distributed.SpecCluster(
            specification, scheduler, security=security, silence_logs=logging.ERROR
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.wait_for_workers(len(settings))
        yield client


def _backend_name(requested: str) -> str:
    return backends.select(requested).name


def _check_versions(client: Any) -> None:
    def version() -> str:  # Dask sends a nested function by value, so any release can run it.
        import gpuvoltex

        return gpuvoltex.__version__

    for worker, found in client.run(version).items():
        _require_version(gpuvoltex.__version__, found, f"the worker {worker}")


def _require_version(wanted: str, found: str, worker: str) -> None:
    if found != wanted:
        raise ValueError(
            f"{worker} has gpuvoltex {found}, and the client has {wanted}; they must agree"
        )


def backend_of(client: Any, requested: str) -> str:
    """The backend that a worker chooses. All then use it, so that no table mixes the two."""
    client.submit(int, pure=False).result()  # An adaptive cluster starts a worker for it.
    _check_versions(client)
    return client.submit(_backend_name, requested, pure=False).result()


def _describe(
    jobs: Sequence[Job], recipes: Sequence[Recipe], patching: Patching | None, version: str
) -> list[list[Row]]:
    _require_version(version, gpuvoltex.__version__, "a worker that joined later")
    return list(map(list, rows_of(jobs, recipes, patching)))


def rows_on(
    client: Any, jobs: Sequence[Job], recipes: Sequence[Recipe], patching: Patching | None
) -> Iterator[tuple[int, list[Row]]]:
    """Each job's number and rows, as they finish."""
    distributed = _distributed()
    running = distributed.as_completed(loop=client.loop)
    tasks: dict[Any, range] = {}
    suspects: deque[range] = deque()
    handed = 0
    try:
        while handed < len(jobs) or suspects or tasks:
            window = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
            while len(tasks) < window and (suspects or handed < len(jobs)):
                if suspects:
                    if tasks:  # Alone, so that a worker's death is its fault.
                        break
                    numbers = suspects.popleft()
                else:  # Tasks shrink towards the end, so that the workers finish together.
                    size = min(max((len(jobs) - handed) // (2 * window), 1), _LARGEST_TASK)
                    numbers, handed = range(handed, handed + size), handed + size
                future = client.submit(
                    _describe,
                    _Opaque(jobs[n] for n in numbers),
                    recipes,
                    patching,
                    gpuvoltex.__version__,
                    pure=False,
                )
                tasks[future] = numbers
                running.add(future)
            future = next(running)
            numbers = tasks.pop(future)
            try:
                yield from zip(numbers, future.result(), strict=True)
            except distributed.KilledWorker:
                if len(numbers) > 1 or tasks:
                    suspects.extend(range(n, n + 1) for n in numbers)
                else:
                    cause = "describing it killed one worker after another"
                    yield numbers[0], [Row.of_error(SampleError(jobs[numbers[0]].name, cause))]
    finally:
        client.cancel(list(tasks))


class _Opaque(deque[Job]):
    """Dask looks for futures in every list and dataclass that it is sent, but not in this."""
