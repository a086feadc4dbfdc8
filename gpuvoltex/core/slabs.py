"""Cutting a run of planes, or of volumes, into pieces that bound memory and feed the threads."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import TypeVar

Item = TypeVar("Item")


def split(span: slice, largest: int, n_workers: int = 1) -> list[slice]:
    """Even pieces of `span`, none longer than `largest`, in a multiple of `n_workers` if it can."""
    length = span.stop - span.start
    count = -(-length // max(largest, 1))
    count = min(-(-count // n_workers) * n_workers, length)
    edges = [span.start + length * piece // max(count, 1) for piece in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def grown(span: slice, before: int, after: int, length: int) -> slice:
    """`span` with a halo, cut at 0 and `length`."""
    return slice(max(span.start - before, 0), min(span.stop + after, length))


def relative(span: slice, outer: slice) -> slice:
    """Where `span` lies in an array that was cut to `outer`."""
    return slice(span.start - outer.start, span.stop - outer.start)


def batched(items: Iterable[Item], count: int) -> Iterator[list[Item]]:
    """So many at a time, as `itertools.batched` gives them from Python 3.12 on."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, count)), [])


def axis_first(axis: int) -> list[int]:
    """The three axes, in the order that makes the planes across this one the slices."""
    return [axis, *(other for other in range(3) if other != axis)]
