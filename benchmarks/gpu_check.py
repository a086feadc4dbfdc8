"""Check the CUDA path on this machine's GPU, and write one report that can be sent to us.

It runs the self-test, the GPU tests, compute-sanitizer where that is installed, and the GPU
benchmarks, in under 8 minutes. It needs NumPy, SciPy, scikit-learn, Numba, CuPy and pytest, and no
data file.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpuvoltex.backends.cuda import probe
from gpuvoltex.backends.report import describe_machine

ROOT = Path(__file__).parents[1]
_PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
_TAIL = 20_000


class Step(NamedTuple):
    title: str
    command: list[str] | None
    seconds: int


def steps(scratch: str) -> Iterator[Step]:
    """Their time limits add up to under 8 minutes."""
    self_test = "from gpuvoltex.backends.cuda import probe; exit(probe.run_self_test())"
    yield Step("Self-test", [sys.executable, "-c", self_test], 45)
    yield Step(
        "GPU tests",
        [*_PYTEST, "-m", "cuda", "tests/backends", "tests/features", "tests/descriptors"],
        160,
    )
    toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda")) / "bin"
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    for tool in ("memcheck", "racecheck"):
        options = ["--tool", tool, "--error-exitcode", "1"]
        command = (
            [sanitizer, *options, sys.executable, "-m", "benchmarks.every_kernel"]
            if sanitizer
            else None
        )
        yield Step(f"compute-sanitizer {tool}", command, 50)
    yield Step("Time in each kernel", [sys.executable, "-m", "benchmarks.kernel_times"], 20)
    benchmarks = [sys.executable, "-m", "benchmarks", "--suites", "gpu", "--out", scratch]
    yield Step("Benchmarks", [*benchmarks, "--threads", str(os.cpu_count())], 150)


def run(step: Step) -> tuple[str, str]:
    """The verdict and the output."""
    if step.command is None:
        return "skipped: it is not installed", ""
    environment = {**os.environ, "GPUVOLTEX_REQUIRE_GPU": "1", "PYTHONUNBUFFERED": "1"}
    environment.pop("GPUVOLTEX_TEST_DATA", None)
    started = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            done = subprocess.run(
                step.command,
                cwd=ROOT,
                env=environment,
                stdout=log,
                stderr=log,
                timeout=step.seconds,
            )
            verdict = f"FAILED (status {done.returncode})" if done.returncode else "passed"
        except subprocess.TimeoutExpired:
            verdict = "FAILED (out of time)"
        log.seek(0)
        # The report is for sending, so it says nothing of whose machine this is.
        output = log.read()[-_TAIL:].replace(str(ROOT), ".").replace(str(Path.home()), "~")
    return f"{verdict} in {time.monotonic() - started:.0f} s", output


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    out = parser.parse_args().out
    if obstacle := probe.driver_obstacle():
        raise SystemExit(f"There is no GPU to check: {obstacle.reason}")
    report = "# GPU check\n\n" + "".join(f"- {k}: {v}\n" for k, v in describe_machine().items())
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for step in steps(scratch):
            verdict, output = run(step)
            print(f"{step.title}: {verdict}", flush=True)
            failed |= verdict.startswith("FAILED")
            report += f"\n## {step.title}: {verdict}\n\n```\n{output}\n```\n"
            out.write_text(report, encoding="utf-8")
    print(f"The report is {out}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
