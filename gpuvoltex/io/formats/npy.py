"""NumPy's own format. It is mapped, so no pickle in it ever runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gpuvoltex.io.stored import Request, Stored


@contextmanager
def open_stored(path: Path, _request: Request) -> Iterator[Stored]:
    yield Stored(np.lib.format.open_memmap(path, "r"), None)
