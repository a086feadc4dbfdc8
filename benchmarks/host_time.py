"""How much of a GPU job is the host's own work, which caps any GPU's lead over the CPU.

python -m benchmarks.host_time [--regions N] [--only TEXT]

It needs no GPU. Each job runs once on the simulated one, which takes minutes, and is then timed
with the kernels skipped. The driver's own time is not in it, so this is no timing of a GPU.
"""

import argparse
import timeit
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.testing import assert_array_equal

import gpuvoltex as gv
from benchmarks.inputs import Input, ellipsoid, unequal_sides
from benchmarks.report import table

Job = Callable[[str], Any]
_TARGETS = {gv.GLCM3D: 10, gv.IGLCM3D: 30, gv.FusedTexture: 100, gv.IBSITexture: 20}
_LABELS_TARGET = 15


def _transformed(kind: type, volumes: list[gv.Volume], backend: str) -> Any:
    return kind(backend=backend).transform(volumes)


def _extracted(scan: gv.Volume, backend: str) -> Any:
    return gv.extract(scan, gv.GLCM3D(backend=backend)).filter(like="glcm_")


def _jobs(regions: int) -> dict[str, tuple[Job, int]]:
    """Ellipsoids 16 to 56 voxels across, each in its own volume; and the labels of one scan."""
    scans, shape = Input(count=regions).load()[0], Input().shape
    masks = [ellipsoid(shape, widths) for widths in unequal_sides(regions, shape)]
    volumes = list(map(gv.Volume, scans, masks))
    jobs: dict[str, tuple[Job, int]] = {
        f"`{kind.__name__}`, {regions} regions": (partial(_transformed, kind, volumes), target)
        for kind, target in _TARGETS.items()
    }
    z, y, x = np.indices(shape) // 11
    scan = gv.Volume(scans[0], 1 + np.ravel_multi_index((z, y, x), (6, 6, 6)))
    return jobs | {"`GLCM3D`, 216 labels of one scan": (partial(_extracted, scan), _LABELS_TARGET)}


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
    for name, (job, target) in _jobs(given.regions).items():
        if given.only not in name:
            continue
        on_gpu = partial(job, "cuda")
        expected, on_cpu = on_gpu(), _seconds(partial(job, "numpy"))
        with gpu.without_kernels(on_gpu) as replay:
            with gpu.counted() as costs:
                assert_array_equal(replay(), expected)
            host = _seconds(replay)
        times = f"{1e3 * on_cpu:.1f}", f"{1e3 * host:.2f}", f"{on_cpu / host:.1f}"
        rows.append([name, costs.launches, costs.waits, *times, target])
    print(table(["job", "launches", "waits", "CPU, ms", "host, ms", "ratio", "target"], rows))


if __name__ == "__main__":
    main()
