"""Writing a file so that nobody ever sees half of it."""

import glob
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuvoltex.core.errors import OutputError


@contextmanager
def replaced(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path` that takes its place if the block succeeds."""
    draft = _draft_of(path)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Clear away what a killed process left, once no other can be writing `path`."""
    for draft in path.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(path.name)}"):
        draft.unlink()


def check_writable(path: Path) -> None:
    """Make the file's folder, and refuse with the real cause if `replaced` would fail there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_of(path)
        draft.touch()
        draft.unlink()
    except (FileExistsError, NotADirectoryError):
        raise OutputError(f"{_nearest_existing(path)} is a file, and not a folder") from None
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {error.strerror}") from None
    if path.is_dir():
        raise OutputError(f"{path} is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise OutputError(f"{path} cannot be written: it is read-only")


def looks_unmounted(path: Path) -> bool:
    """Whether all that is left on the way to a missing file is an empty folder or a dead link."""
    nearest = _nearest_existing(path)
    return not nearest.exists() or (nearest.is_dir() and not any(nearest.iterdir()))


def _nearest_existing(path: Path) -> Path:
    return next(part for part in (path, *path.absolute().parents) if os.path.lexists(part))


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
