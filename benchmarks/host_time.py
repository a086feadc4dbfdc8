"""How much of a GPU job is the host's own work, which caps any GPU's lead over the CPU.

python -m benchmarks.host_time [--regions N] [--only TEXT]

It needs no GPU. Each job runs once on the simulated one, which takes minutes, and is then timed
with the kernels skipped. The driver's own time is not in it, so this is no timing of a GPU.
"""

import argparse
import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import gpuvoltex as gv
from benchmarks.inputs import Input, ellipsoid, unequal_sides
from benchmarks.report import table

Job = Callable[[str], Any]
_TARGETS = {gv.GLCM3D: 10, gv.IGLCM3D: 30, gv.FusedTexture: 100, gv.IBSITexture: 20}
_LABELS_TARGET = 15
_MOST_DENOISED = 6
"""Regions for BM3D, which is by far the slowest job to simulate."""


def _transformed(kind: type, volumes: list[gv.Volume], backend: str) -> Any:
    return kind(backend=backend).transform(volumes)


def _extracted(scan: gv.Volume, backend: str) -> Any:
    return gv.extract(scan, gv.GLCM3D(backend=backend)).filter(like="glcm_")


def _jobs(side: int, most_regions: int) -> list[tuple[str, Job, int]]:
    """Ellipsoids a quarter to 7/8 of a volume across, each in its own; and one scan's labels."""
    shape = side, side, side
    scans = Input(shape=shape, count=most_regions).load()[0]
    masks = [ellipsoid(shape, widths) for widths in unequal_sides(most_regions, shape)]
    volumes, jobs = list(map(gv.Volume, scans, masks)), []
    for kind, target in _TARGETS.items():
        some = volumes[:_MOST_DENOISED] if kind is gv.FusedTexture else volumes
        name = f"`{kind.__name__}`, {len(some)} regions"
        jobs.append((name, partial(_transformed, kind, some), target))
    labels = 1 + np.ravel_multi_index(tuple(np.indices(shape) * 6 // side), (6, 6, 6))
    of_labels = partial(_extracted, gv.Volume(scans[0], labels))
    return [*jobs, ("`GLCM3D`, 216 labels of one scan", of_labels, _LABELS_TARGET)]


def _seconds(call: Callable[[], Any]) -> float:
    return float(np.median(timeit.repeat(call, number=1, repeat=7)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regions", type=int, default=32)
    parser.add_argument("--only", default="", help="only the jobs whose name holds this text")
    given = parser.parse_args()
    gpu = import_module("tests.simulated_gpu")
    gv.set_num_threads(1)
    rows = []
    jobs = zip(_jobs(64, given.regions), _jobs(18, 2), strict=True)
    for (name, job, target), (_, small_job, _) in jobs:
        if given.only not in name:
            continue
        print(name, file=sys.stderr)
        small_job("cuda")  # Compiles the kernels, and passes their self-test.
        expected, on_cpu = job("numpy"), _seconds(partial(job, "numpy"))
        with gpu.without_kernels(partial(job, "cuda")) as replay:
            with gpu.counted() as costs:
                assert_allclose(replay(), expected, rtol=0.005, atol=0.003)
            host = _seconds(replay)
        times = f"{1e3 * on_cpu:.1f}", f"{1e3 * host:.2f}", f"{on_cpu / host:.1f}"
        rows.append([name, costs.launches, costs.waits, *times, target])
    print(table(["job", "launches", "waits", "CPU, ms", "host, ms", "ratio", "target"], rows))


if __name__ == "__main__":
    main()
