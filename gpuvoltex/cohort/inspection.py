"""Looking at each scan of a cohort, without any feature, and finding those unlike the others."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.cohort.jobs import Job
from gpuvoltex.cohort.readers import read_all
from gpuvoltex.core.boxes import Box, as_slices, label_boxes
from gpuvoltex.core.errors import EMPTY_MASK, SampleError
from gpuvoltex.core.paging import sweep
from gpuvoltex.core.structures import Structure
from gpuvoltex.core.volume import HEADER_COLUMNS
from gpuvoltex.io.planes import Index, as_png, planes_through
from gpuvoltex.regions.scans import Scan
from gpuvoltex.regions.spacing import Spacing, spelled

_MOST_REGIONS, _MOST_PICTURES, _SAMPLED_SIDE = 200, 4, 64
_SOFT_TISSUE = -160, 240
_ODD_SIZE, _ODD_VOLUME = 1.25, 20
"""The factors by which a voxel's side, and a region's volume, may differ from the usual ones."""


class RegionSeen(NamedTuple):
    name: str
    voxels: int
    fault: str | None


@dataclass
class Inspection:
    failure: str | None = None
    header: dict[str, str] = field(default_factory=dict)
    shape: Sequence[int] = ()
    spacing: Spacing | None = None
    extremes: Sequence[float] = ()
    window: Sequence[float] = ()
    """The 1st and 99th percentiles of a sample of the voxels."""
    regions: list[RegionSeen] = field(default_factory=list)
    region_count: int = 0
    pictures: list[bytes] = field(default_factory=list)
    oddities: list[str] = field(default_factory=list)


def rounded(number: float) -> str:
    return np.format_float_positional(number, 4, fractional=False, trim="-")


def inspections_of(jobs: Sequence[Job], reading: dict[str, Any]) -> Iterator[Inspection]:
    found = read_all(jobs, inspected, reading)
    for job, one in zip(jobs, found, strict=True):
        header = job.series.cells() if job.series else {}
        yield Inspection(one.cause, header) if isinstance(one, SampleError) else one


def inspected(scan: Scan) -> Inspection:
    ends = [
        (np.fmin.reduce(scan.values[z], None), np.fmax.reduce(scan.values[z], None))
        for z in sweep(scan.values)
    ]
    sample = scan.values[*(slice(None, None, -(-side // _SAMPLED_SIDE)) for side in scan.shape)]
    known = sample[np.isfinite(sample)].astype(float)
    # The least value is often a background, or what a scanner writes outside its field of view.
    known = known[known > known.min()] if known.size and np.ptp(known) else known
    found = Inspection(
        header=dict(zip(HEADER_COLUMNS, scan.header or (), strict=False)),
        shape=scan.shape,
        spacing=scan.spacing,
        extremes=[float(np.fmin.reduce(ends, None)), float(np.fmax.reduce(ends, None))],
        window=np.percentile(known, [1, 99]).tolist() if known.size else [0, 0],
        oddities=list(scan.cautions),
    )
    structures, found.region_count = _structures_of(scan)
    for one in structures:
        voxels = int(one.mask.sum()) if one.box else 0
        fault = one.refusal or one.caution or (None if voxels else "it covers no voxel")
        found.regions.append(RegionSeen(one.name, voxels, fault))
    found.oddities += [f"{one.name}: {one.fault}" for one in found.regions if one.fault]
    found.oddities += [EMPTY_MASK] * (scan.labels is not None and not structures)
    found.pictures = list(_pictures(scan, structures, found))
    return found


def _structures_of(scan: Scan) -> tuple[Sequence[Structure], int]:
    """The first of its regions, and how many there are."""
    if scan.labels is None or scan.structures is not None:
        return (scan.structures or ())[:_MOST_REGIONS], len(scan.structures or ())
    labels, boxes = label_boxes(scan.labels)
    some = zip(labels.tolist(), as_slices(boxes[:_MOST_REGIONS]), strict=False)
    return [
        Structure(n, f"label {scan.merged_as or int(n)}", box, scan.labels[box] == n)
        for n, box in some
    ], len(labels)


def _pictures(scan: Scan, structures: Sequence[Structure], found: Inspection) -> Iterator[bytes]:
    """Through the smallest region, and then through the smallest that no picture shows yet."""
    boxes = {n: one.box for n, one in enumerate(structures) if one.box}
    unseen = sorted(boxes, key=lambda n: found.regions[n].voxels)

    def layers(plane: Index) -> Iterator[NDArray[Any]]:
        for n, box in boxes.items():
            if (inside := _on_plane(structures[n].mask, box, plane)).any():
                unseen[:] = [other for other in unseen if other != n]
                yield inside * (n + 1)

    for _ in range(_MOST_PICTURES):
        voxel = [side // 2 for side in scan.shape]
        window = _SOFT_TISSUE if found.header.get("unit") == "HU" else found.window
        if unseen:
            first = unseen.pop(0)
            voxel, window = _view_of(structures[first].mask, boxes[first], scan, window)
        yield as_png(
            scan.values,
            planes_through(voxel, scan.shape, scan.spacing or (1, 1, 1)),
            window,
            layers,
        )
        if not unseen:
            return


def _view_of(
    mask: NDArray[np.bool_], box: Box, scan: Scan, window: Sequence[float]
) -> tuple[list[int], Sequence[float]]:
    """A voxel in the region's largest slice, and the scan's window widened to hold the region."""
    z = int(mask.sum(axis=(1, 2)).argmax())
    y = int(mask[z].sum(axis=1).argmax())
    row = np.flatnonzero(mask[z, y])
    values = scan.values[box][z][mask[z]].astype(float)
    values = np.concatenate([values[np.isfinite(values)], window])
    voxel = np.add([span.start for span in box], [z, y, row[len(row) // 2]])
    return voxel.tolist(), [values.min(), values.max()]


def _on_plane(mask: NDArray[np.bool_], box: Box, plane: Index) -> NDArray[np.bool_]:
    z, y, x = (
        (span.start <= own) & (own < span.stop) for own, span in zip(plane, box, strict=True)
    )
    within = (
        own.clip(span.start, span.stop - 1) - span.start
        for own, span in zip(plane, box, strict=True)
    )
    return mask[*within] & z & y & x


def add_oddities(cohort: Sequence[Inspection]) -> None:
    """Tell each scan how it differs from most of the others."""
    read = [one for one in cohort if not one.failure]
    if len(read) < 3:
        return
    for what, values in {
        "modality": [one.header.get("modality") or "none" for one in read],
        "unit": [one.header.get("unit") or "none" for one in read],
        "mask": ["given" if one.region_count else "none" for one in read],
        "voxel size": ["known" if one.spacing else "unknown" for one in read],
    }.items():
        ((usual, _),) = Counter(values).most_common(1)
        for one, value in zip(read, values, strict=True):
            one.oddities += [f"its {what} is {value}, and that of most is {usual}"] * (
                value != usual
            )
    for odd in _odd_voxel_sizes, _odd_ranges, _odd_volumes:
        for one, oddity in odd(read):
            one.oddities.append(oddity)


def _odd_voxel_sizes(read: Sequence[Inspection]) -> Iterator[tuple[Inspection, str]]:
    sized = [(one, one.spacing) for one in read if one.spacing]
    usual = np.median([spacing for _, spacing in sized] or [(1, 1, 1)], axis=0)
    for one, spacing in sized:
        if abs(np.log(spacing / usual)).max() > math.log(_ODD_SIZE):
            yield one, f"its voxel size is far from the usual {spelled(usual.tolist())} mm"


def _odd_ranges(read: Sequence[Inspection]) -> Iterator[tuple[Inspection, str]]:
    low, high = np.median([one.window for one in read], axis=0)
    for one in read:
        if abs(np.subtract(one.window, (low, high))).max() > 0.6 * (high - low):
            yield (
                one,
                f"its range of values is far from the usual {rounded(low)} to {rounded(high)}",
            )


def _odd_volumes(read: Sequence[Inspection]) -> Iterator[tuple[Inspection, str]]:
    volumes = [
        (one, max(r.voxels for r in one.regions) * math.prod(one.spacing or ()))
        for one in read
        if one.regions
    ]
    usual = np.median([volume for _, volume in volumes] or [0])
    for one, volume in volumes:
        if volume and usual and abs(math.log(volume / usual)) > math.log(_ODD_VOLUME):
            yield one, f"its largest region has {rounded(volume / usual)} times the usual volume"
