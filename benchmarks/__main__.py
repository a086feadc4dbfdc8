"""Time every job on the CPU, on the GPU if there is one, and on each installed peer."""

import argparse
import json
import math
import sys
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from benchmarks import peers, report, startup, timing
from benchmarks.inputs import REAL, data_folder, real
from benchmarks.suites import SUITES, TODAY
from gpuvoltex.backends.cuda import probe
from gpuvoltex.backends.report import describe_machine

_PEER_PACKAGES = (
    "scikit-image",
    "mahotas",
    "pictologics",
    "flash-radiomics",
    "SimpleITK",
    "vapoursynth-bm3dcpu",
)


def _arguments(given: list[str] | None) -> argparse.Namespace:
    names = [*SUITES, "startup"]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=names, default=names)
    parser.add_argument("--only", default="", help="only cases whose job and input hold this text")
    parser.add_argument("--threads", type=int, default=1, help="for us and the peers alike")
    parser.add_argument("--seconds", type=float, default=1.5, help="to spend repeating each case")
    parser.add_argument("--quick", action="store_true", help=f"skip {TODAY}, which takes minutes")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    return parser.parse_args(given)


def has_gpu() -> bool:
    return probe.obstacle() is None


def main(given: list[str] | None = None) -> None:
    arguments = _arguments(given)
    machine, gpu = describe_machine(), has_gpu()
    installed = {package.name: package.version for package in metadata.distributions()}
    machine |= {name: installed[name] for name in _PEER_PACKAGES if name in installed}
    skipped = {
        peer: f"needs {', '.join(lack)}" for peer in peers.MODULES if (lack := peers.missing(peer))
    }
    skipped |= {TODAY: "--quick"} if arguments.quick else {}
    skipped |= {} if gpu else {"cuda": "no usable GPU"}
    skipped |= {} if data_folder() else {"real volumes": "GPUVOLTEX_TEST_DATA is not set"}

    results = []
    for suite in arguments.suites:
        for case in SUITES.get(suite, ()):
            given_real = case.input.kind in REAL
            if (
                arguments.only not in f"{case.job}: {case.input}"
                or (suite == "gpu" and not gpu)
                or (given_real and not data_folder())
            ):
                continue
            threads = (1, 2) if suite == "threads" else (arguments.threads,)
            patience = (
                0.5 if suite == "gpu" else 10
            )  # The CPU must not use up the GPU check's time.
            timings = timing.run(case, threads, gpu, set(skipped), arguments.seconds, patience)
            size = real(case.input.kind)[0].size if given_real else math.prod(case.input.shape)
            results.append(report.Result(suite, case, size * case.input.count, timings))
            taken = ", ".join(f"{t.contender} {report.duration(t.median)}" for t in timings)
            print(f"{case.job}: {case.input}: {taken}", file=sys.stderr)
    start = startup.measure() if "startup" in arguments.suites else None

    text = report.table(["machine", ""], machine.items()) + "\n" + report.markdown(results)
    if start:
        first, later = map(report.duration, start.values())
        text += "\n### Start-up\n\n`gpuvoltex extract` on one 64³ file: "
        text += f"{first} the first time, then {later}.\n"
    text += "".join(f"\nSkipped {name}: {why}.\n" for name, why in skipped.items())
    record = {
        "machine": machine,
        "skipped": skipped,
        "startup": start,
        "results": [asdict(r) for r in results],
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "results.json").write_text(json.dumps(record, indent=1), encoding="utf-8")
    (arguments.out / "results.md").write_text(text, encoding="utf-8")
    report.chart(
        results, f"CPU backend, {arguments.threads} thread(s) each", arguments.out / "results.png"
    )
    print(text)


if __name__ == "__main__":
    main()
