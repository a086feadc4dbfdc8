"""The device's time in each kernel, by CUDA events, for one batch of the fused descriptor."""

from collections import defaultdict
from typing import Any
from unittest import mock

import cupy

import gpuvoltex as gv
from benchmarks.inputs import Input
from benchmarks.report import table
from gpuvoltex.backends.cuda.launch import Program


def measure(given: Input) -> str:
    volumes, descriptor = cupy.asarray(given.load()[0]), gv.FusedTexture(backend="cuda")
    descriptor.transform(volumes)
    spans, launch = defaultdict(list), Program.launch

    def between_events(program: Program, kernel: str, *arguments: Any) -> None:
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        launch(program, kernel, *arguments)
        stop.record()
        spans[kernel].append((start, stop))

    with mock.patch.object(Program, "launch", between_events):
        descriptor.transform(volumes)
    totals = {
        name: sum(cupy.cuda.get_elapsed_time(*span) for span in some)
        for name, some in spans.items()
    }
    rows = (
        [name, len(spans[name]), f"{1e3 * totals[name] / given.count:.2f}"]
        for name in sorted(totals, key=totals.__getitem__, reverse=True)
    )
    return f"FusedTexture: {given}\n\n" + table(["kernel", "launches", "µs a volume"], rows)


if __name__ == "__main__":
    print(measure(Input(count=64)))
