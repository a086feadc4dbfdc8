"""Sorting across vectors, in every lane at once, by a network that is unrolled into registers."""

from collections.abc import Iterator
from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic

from gpuvoltex.backends.numpy.vector_types import extreme


def _merging_network(start: int, count: int, stride: int = 1) -> Iterator[tuple[int, int]]:
    """Batcher's comparisons that merge the two sorted halves of a run."""
    if 2 * stride >= count:
        yield start, start + stride
        return
    yield from _merging_network(start, count, 2 * stride)
    yield from _merging_network(start + stride, count, 2 * stride)
    for low in range(start + stride, start + count - stride, 2 * stride):
        yield low, low + stride


def _sorting_network(start: int, count: int) -> Iterator[tuple[int, int]]:
    if count > 1:
        yield from _sorting_network(start, count // 2)
        yield from _sorting_network(start + count // 2, count // 2)
        yield from _merging_network(start, count)


@intrinsic
def keep_smallest(_typing: Any, best: Any, fresh: Any) -> Any:
    """In each lane, the smaller half of sorted `best` and unsorted `fresh`, sorted."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        items = [item for half in values for item in cgutils.unpack_tuple(builder, half)]
        count = best.count
        for low, high in (*_sorting_network(count, count), *_merging_network(0, 2 * count)):
            pair = builder, best.dtype.dtype, items[low], items[high]
            items[low], items[high] = extreme("<")(*pair), extreme(">")(*pair)
        return context.make_tuple(builder, best, items[:count])

    return best(best, fresh), emit
