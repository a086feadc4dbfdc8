"""The results of a run as Markdown and as a chart."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.suites import Case
from benchmarks.timing import Timing


@dataclass(frozen=True)
class Result:
    suite: str
    case: Case
    voxels: int
    timings: list[Timing]
    """The first is the CPU backend, to which the others are compared."""


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _with_spread(timing: Timing) -> str:
    spread = f" ±{50 * timing.spread:.0f}%" if timing.runs > 1 else " (once)"
    return duration(timing.median) + spread


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def _rows(result: Result) -> Iterator[list[str]]:
    ours, *others = result.timings
    case = result.case
    start = [
        f"`{case.job}`",
        str(case.input),
        _with_spread(ours),
        f"{1e9 * ours.median / result.voxels:.1f}",
        duration(ours.first_call),
        f"{(ours.peak_bytes or 0) / 1e6:,.0f} MB",
    ]
    if not others:
        yield [*start, "", "", "", ""]
    for other in others:
        is_peer, target = other.contender in case.targets, case.targets.get(other.contender)
        ratio = other.median / ours.median if is_peer else ours.median / other.median
        name = f"{other.threads} threads" if other.contender == "numpy" else other.contender
        verdict = f"{target:,g}×" + " **missed**" * (ratio < target) if target else ""
        yield [*start, name, _with_spread(other), times(ratio), verdict]
        start = [""] * len(start)


def markdown(results: Sequence[Result]) -> str:
    header = ["job", "input", "`numpy`", "ns a voxel", "first call", "peak memory"]
    header += ["beside", "its time", "lead", "target"]
    suites = dict.fromkeys(result.suite for result in results)
    return "\n".join(
        f"### {suite.capitalize()}\n\n"
        + table(
            header, (row for result in results if result.suite == suite for row in _rows(result))
        )
        for suite in suites
    )


def chart(results: Sequence[Result], title: str, path: Path) -> None:
    bars = [
        (
            f"{result.case.job}: {result.case.input}\nvs {other.contender}",
            other.median / result.timings[0].median,
            result.case.targets.get(other.contender),
        )
        for result in results
        for other in result.timings[1:]
        if other.contender in result.case.targets
    ]
    targeted = [bar for bar in bars if bar[2]] or bars
    if not targeted:
        return
    from matplotlib.figure import Figure

    labels, leads, targets = zip(*targeted, strict=True)
    figure = Figure(figsize=(8.5, 1.2 + 0.42 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.barh(labels, leads, color="#2a78b5", log=True)
    for row, (_, lead, target) in enumerate(targeted):
        axes.text(1.1 * max(lead, target or 0), row, times(lead), va="center")
    axes.scatter(targets, labels, marker="|", s=260, color="black", label="target", zorder=3)
    axes.set(xlabel="times faster than the peer", xlim=(1, 3 * max(leads)), title=title)
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)
