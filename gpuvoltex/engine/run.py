"""Running plans over a stream of regions: in batches, in order, and past the ones that fail."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from gpuvoltex.backends.protocol import Backend
from gpuvoltex.core.devices import wait_for
from gpuvoltex.core.errors import SampleError
from gpuvoltex.engine.batches import Queued, batches_of
from gpuvoltex.engine.plan import Plan, rows_of_batch
from gpuvoltex.engine.rows import Row
from gpuvoltex.regions.labels import with_boxes
from gpuvoltex.regions.preprocessing import Preprocessing
from gpuvoltex.regions.scans import Region

Rows = tuple[Row, ...]
"""One region's, by each plan."""


def describe(
    plans: Sequence[Plan], items: Iterable[Region | Row], centroids: bool = False
) -> Iterator[Rows]:
    """The rows of each region, in order. A row in its place, of a failed input, passes through."""
    backends, waiting, due = plans[0].backends, dict[int, Rows](), 0

    def placement(batch: list[Queued]) -> tuple[Backend, bool]:
        first = batch[0].item
        device = first.scan.device if isinstance(first, Region) else None
        wait_for(device)  # The caller's stream may still be writing the batch's inputs.
        return backends.on(device), batch[0].voxels > backends.on(device).slab_voxels

    def run(batch: list[Queued]) -> Iterable[tuple[int, Rows]]:
        return zip((queued.number for queued in batch), _rows(plans, batch, centroids), strict=True)

    for (backend, large), batches in groupby(
        batches_of(items, plans, backends.on(None)), placement
    ):
        # A large volume keeps every thread busy with its own slabs, and two may not fit.
        for numbered in (map if large else backend.overlap)(lambda b: list(run(b)), batches):
            waiting.update(numbered)
            while due in waiting:
                yield waiting.pop(due)
                due += 1


def _rows(plans: Sequence[Plan], batch: list[Queued], centroids: bool) -> Iterable[Rows]:
    """Plans that preprocess alike do so once."""
    regions = [queued.item for queued in batch if isinstance(queued.item, Region)]
    if not regions:
        return [(queued.item,) * len(plans) for queued in batch if isinstance(queued.item, Row)]
    alike: dict[Preprocessing, list[Plan]] = {}
    for plan in plans:
        alike.setdefault(plan.preprocessing, []).append(plan)
    tables: dict[Plan, list[Row]] = {}
    for some in alike.values():
        attempt = _Attempt(max(queued.voxels for queued in batch), centroids)
        tables.update(zip(some, attempt.tables(some, regions), strict=True))
    return zip(*(tables[plan] for plan in plans), strict=True)


@dataclass(frozen=True)
class _Attempt:
    """Tries a batch, and then smaller ones, until each region has its row or its reason."""

    largest: int
    centroids: bool

    def tables(self, plans: Sequence[Plan], regions: Sequence[Region]) -> list[list[Row]]:
        """A row for each region, by each plan."""
        try:
            return self._all_at_once(plans, regions)
        except SampleError as error:  # Leaving this block lets go of the arrays.
            kind = type(error)
            causes = error.causes or {0: error.cause} if len(regions) == 1 else error.causes
        except MemoryError:
            lack = "there is not enough memory to describe it"
            kind, causes = SampleError, {0: lack} if len(regions) == 1 else None
        if not causes:
            halves = regions[: len(regions) // 2], regions[len(regions) // 2 :]
            first, second = (self.tables(plans, half) for half in halves)
            return list(map(list.__add__, first, second))
        if len(plans) > 1:  # The other plans may still describe those regions.
            refused = [self.tables([plan], [regions[n] for n in causes])[0] for plan in plans]
        else:
            refused = [[_failed(regions[n], kind, cause) for n, cause in causes.items()]]
        others = [n for n in range(len(regions)) if n not in causes]
        rest = self.tables(plans, [regions[n] for n in others]) if others else [[]] * len(plans)
        by_place = (
            dict(zip([*causes, *others], a + b, strict=True))
            for a, b in zip(refused, rest, strict=True)
        )
        return [[rows[n] for n in range(len(regions))] for rows in by_place]

    def _all_at_once(self, plans: Sequence[Plan], regions: Sequence[Region]) -> list[list[Row]]:
        def work(backend: Backend) -> list[list[Row]]:
            boxed = regions if regions[0].box else with_boxes(regions, backend)
            return rows_of_batch(plans, boxed, backend, self.centroids)

        voxels = self.largest if len(regions) == 1 else 0
        return plans[0].backends.run(work, regions[0].scan.device, voxels)


def _failed(region: Region, kind: type[SampleError], cause: str) -> Row:
    return Row.of_error(kind(region.name, cause), region)
