"""Time the commands on whole cohorts, on two workers, and on volumes larger than memory."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import psutil
import tifffile

import gpuvoltex as gv
from benchmarks.inputs import Input
from benchmarks.report import duration, table, times

_DISTINCT = 100


class Cost(NamedTuple):
    seconds: float
    peak: str
    """Resident memory of the command and all of its children together."""


def _extract(source: Path, *options: object) -> Cost:
    return _run("extract", source, "-o", source.with_name("out.parquet"), *options)


def _run(name: str, source: Path, *options: object) -> Cost:
    command = [sys.executable, "-m", "gpuvoltex", name, source, "-q", "--overwrite"]
    started, peak = time.perf_counter(), 0
    with subprocess.Popen([*map(str, command), *map(str, options)]) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1 if source.is_file() else 1)  # Looking costs a share of a core.
    if process.returncode:
        raise SystemExit(process.returncode)
    return Cost(time.perf_counter() - started, f"{peak / 1e6:,.0f} MB")


def _cohort(parent: Path, side: int, count: int) -> Path:
    """Compressed int16 NIfTI files. Past the first hundred they are links, to spare the disk."""
    folder = parent / f"{count} of {side}"
    folder.mkdir(exist_ok=True)
    volumes = Input(shape=(side,) * 3, dtype="int16", count=_DISTINCT).load()[0]
    for number in range(count):
        if (path := folder / f"{number:06}.nii.gz").exists():
            continue
        if number < _DISTINCT:
            nibabel.Nifti1Image(volumes[number], np.eye(4)).to_filename(path)
        else:
            os.link(folder / f"{number % _DISTINCT:06}.nii.gz", path)
    return folder


def _row(what: str, cost: Cost, files: int, remark: str = "") -> list[str]:
    return [what, duration(cost.seconds), duration(cost.seconds / files), cost.peak, remark]


def files(folder: Path, count: int) -> Iterator[list[str]]:
    volumes = Input(dtype="int16", count=min(count, 300)).load()[0]
    gv.FusedTexture().transform(volumes[:4])
    started = time.perf_counter()
    gv.FusedTexture().transform(volumes)
    each = (time.perf_counter() - started) / len(volumes)
    for size in (count // 10, count):
        cost = _extract(_cohort(folder, 64, size))
        share = f"{each * size / cost.seconds:.0%} of the in-memory rate ({duration(each)})"
        yield _row(f"{size:,} files of 64³, `fused`", cost, size, share)


def small_files(folder: Path, count: int) -> Iterator[list[str]]:
    for size in (count, 10 * count):
        cost = _extract(_cohort(folder, 12, size), "-d", "glcm")
        yield _row(f"{size:,} files of 12³, `glcm`", cost, size)


def workers(folder: Path, count: int) -> Iterator[list[str]]:
    size = 3 * count // 10
    one, two = (_extract(_cohort(folder, 64, size), "--workers", n, "--threads", 1) for n in (1, 2))
    yield _row(f"{size:,} files of 64³, one worker of one thread", one, size)
    yield _row("the same, two such workers", two, size, times(one.seconds / two.seconds))


def large(folder: Path, count: int) -> Iterator[list[str]]:
    side = 1024 if count >= 5000 else 256
    tile = Input(shape=(128,) * 3).load()[0][0]
    pages = (np.tile(tile[z % 128], (side // 128,) * 2) for z in range(side))
    tifffile.imwrite(
        folder / "large.tif", pages, shape=(side,) * 3, dtype="uint8", compression="zlib"
    )
    for descriptor in ("iglcm", "fused"):
        cost = _extract(folder / "large.tif", "-d", descriptor, "--max-memory", "1GB")
        yield _row(f"one compressed TIFF of {side}³, `{descriptor}`, `--max-memory 1GB`", cost, 1)


def maps(folder: Path, count: int) -> Iterator[list[str]]:
    side = 384 if count >= 5000 else 128
    gv.write(folder / "scan.nii.gz", Input(shape=(side,) * 3).load()[0][0])
    cost = _run("maps", folder / "scan.nii.gz", "-o", folder / "maps", "--max-memory", "1GB")
    size = f"{13 * 4 * side**3 / 1e9:.1f} GB of maps"
    yield _row(f"13 maps of {side}³, `--max-memory 1GB`", cost, 1, size)


def main() -> None:
    parts = {part.__name__: part for part in (files, small_files, workers, large, maps)}
    parser = argparse.ArgumentParser("python -m benchmarks.cohort", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--count", type=int, default=5000, help="fewer for a quick look")
    arguments = parser.parse_args()
    print(table(["job", "time", "a file", "peak memory", ""], []), end="")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts:
            for row in parts[name](Path(folder), arguments.count):
                print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
