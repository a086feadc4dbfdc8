"""Reading files in child processes, so that one which crashes its library costs only its row.

These are plain subprocesses: multiprocessing would import the user's script again, and Dask's
workers may not use it. Each ends when its parent does, because its pipe closes.
"""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from gpuvoltex.cohort import transfer
from gpuvoltex.cohort.jobs import Job
from gpuvoltex.core.devices import using_device
from gpuvoltex.core.errors import SampleError, TextureWarning
from gpuvoltex.core.memory import budget
from gpuvoltex.core.threads import get_num_threads, set_num_threads, threaded_map
from gpuvoltex.regions.scans import Scan

_FEW_READERS = 4
"""The size above which a volume stays on disk leaves room for so many."""
_MEMORY_OF_A_READER = 2**29

Prepared = TypeVar("Prepared")
"""What a reader makes of a scan before it sends that back."""


def _failed(job: Job, cause: str) -> SampleError:
    return SampleError(job.name, cause)


def _read(
    job: Job,
    prepare: Callable[[Scan], Prepared],
    reading: Mapping[str, Any],
    caught: Sequence[Any] = (),
) -> Prepared | SampleError:
    """`caught` fills with the warnings that reading gives."""
    try:
        scan = Scan.checked(job.load(reading), job.name)
        scan.cautions = tuple(str(w.message) for w in caught if w.category is TextureWarning)
        return prepare(scan)
    except SampleError as error:
        about_mask = error.sample == str(job.options.get("mask"))
        return _failed(job, f"mask {error}" if about_mask else error.cause)
    except OSError as error:
        return _failed(job, f"{error.strerror}: {error.filename}" if error.filename else str(error))
    except MemoryError:
        return _failed(job, "there is not enough memory to read it")
    except (TypeError, ValueError) as error:
        return _failed(job, str(error))


class _Child:
    def __init__(self) -> None:
        program = (
            f"import sys; sys.path[:] = {[*map(str, sys.path)]}; import {__name__} as r; r.serve()"
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )

    def ask(self, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return transfer.receive(self.process.stdout)

    def stop(self) -> int:
        with suppress(BrokenPipeError):  # Told, since a forked process may hold the pipe open.
            self.process.communicate(pickle.dumps(None))
        return self.process.wait()


_idle: queue.LifoQueue[_Child] = queue.LifoQueue()


def start_one() -> None:
    """Have a reader starting up while the caller does."""
    if _idle.empty():
        _idle.put(_Child())


@atexit.register
def stop_all() -> None:
    while not _idle.empty():
        _idle.get().stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.__init__)  # type: ignore[misc]


def read_all(
    jobs: Sequence[Job], prepare: Callable[[Scan], Prepared], reading: Mapping[str, Any]
) -> Iterator[Prepared | SampleError]:
    """In order. The number of readers follows the cores; they share the memory and threads."""
    memory, cores = budget(reading["max_memory"]), get_num_threads()
    count = min(cores + 1, max(_FEW_READERS, memory // _MEMORY_OF_A_READER))
    reading = {**reading, "max_memory": memory * _FEW_READERS // max(count, _FEW_READERS)}
    threads = max(cores // min(count, len(jobs) or 1), 1)
    read = partial(_read_apart, prepare=prepare, reading=reading, threads=threads)
    return threaded_map(read, jobs, count, "read", lambda job: job.device is not None)


def _read_apart(
    job: Job, prepare: Callable[[Scan], Prepared], reading: Mapping[str, Any], threads: int
) -> Prepared | SampleError:
    if not job.files():
        with using_device(job.device):
            return _read(job, prepare, reading)
    for fresh in (False, True):  # The first may have died of something else, or while idle.
        try:
            child = _Child() if fresh else _idle.get_nowait()
        except queue.Empty:
            child = _Child()
        try:
            loaded = child.ask((job, prepare, reading, threads))
        except transfer.NoRoom as error:
            child.process.kill()
            child.stop()
            return _failed(job, str(error))
        except (EOFError, OSError, pickle.UnpicklingError):
            child.process.kill()
            status = child.stop()
        else:
            _idle.put(child)
            return loaded
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return _failed(job, f"reading it killed the reader ({how})")


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the replies.
    try:
        while request := pickle.load(sys.stdin.buffer):
            job, prepare, reading, threads = request
            set_num_threads(threads)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", TextureWarning)
                loaded = _read(job, prepare, reading, caught)
            transfer.send(loaded, replies)
            del loaded
    except (EOFError, BrokenPipeError):
        pass
    os._exit(0)
