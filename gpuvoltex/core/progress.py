"""Progress on stderr: a bar on a terminal, and now and then a line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")
_SECONDS_BETWEEN_LINES = 15


def _pace(done: int, total: int | None, seconds: float) -> str:
    rate = done / max(seconds, 1e-9)
    if total is None:
        return f"{done:,} so far, {rate:,.1f} a second"
    left = timedelta(seconds=round((total - done) / rate))
    return f"{done:,} of {total:,}, {rate:,.1f} a second, {left} left"


def tracked(items: Iterable[Item], total: int | None, title: str, show: bool) -> Iterator[Item]:
    if not show or total in (0, 1):
        yield from items
    elif sys.stderr.isatty():
        yield from _as_bar(items, total, title)
    else:
        started = printed = time.monotonic()
        for done, item in enumerate(items, start=1):
            yield item
            if (now := time.monotonic()) - printed > _SECONDS_BETWEEN_LINES or done == total:
                print(f"{title}: {_pace(done, total, now - started)}", file=sys.stderr, flush=True)
                printed = now


def _as_bar(items: Iterable[Item], total: int | None, title: str) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    started = time.monotonic()
    columns = title, BarColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=total is None) as bar:
        task = bar.add_task("", total=total)
        for done, item in enumerate(items, start=1):
            yield item
            bar.update(
                task, completed=done, description=_pace(done, total, time.monotonic() - started)
            )
