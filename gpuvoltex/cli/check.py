"""gpuvoltex check."""

from pathlib import Path
from typing import Annotated

import typer

from gpuvoltex.cli.messages import FAILED, say, say_failures
from gpuvoltex.cli.options import Overwrite, Reading, Running, Sources, output_option
from gpuvoltex.core.constants import MAX_SCANS_ON_A_PAGE


def check(
    sources: Sources,
    reading: Reading,
    running: Running,
    output: Annotated[Path, output_option("A folder for the page.")] = Path("check"),
    overwrite: Overwrite = False,
) -> None:
    """Write a page that shows each scan with its regions, with the odd ones of the cohort first."""
    from gpuvoltex.cli.results import Results
    from gpuvoltex.cohort.inspection import add_oddities, inspections_of
    from gpuvoltex.cohort.inspection_page import page, summary
    from gpuvoltex.core.files import replaced
    from gpuvoltex.core.progress import tracked

    running.set_threads()
    cohort, file = reading.cohort(sources), output / "index.html"
    if len(cohort.jobs) > MAX_SCANS_ON_A_PAGE:
        raise ValueError(
            f"a page holds {MAX_SCANS_ON_A_PAGE:,} scans, and there are {len(cohort.jobs):,};"
            " check them in parts"
        )
    results = Results([file], output / "check.json", sources, overwrite)
    found = inspections_of(
        cohort.jobs, {"max_memory": running.max_memory, "convert": not reading.no_convert}
    )
    inspections = list(tracked(found, len(cohort.jobs), "Reading", not running.quiet))
    add_oddities(inspections)
    with (
        replaced(file) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace") as text,
    ):
        text.writelines(page(cohort.jobs, inspections))
    results.record()
    failures = [
        f"{job.name}: {one.failure}"
        for job, one in zip(cohort.jobs, inspections, strict=True)
        if one.failure
    ]
    say_failures(cohort.cautions, failures)
    if not running.quiet:
        say(f"{file}: {summary(inspections)}")
    if failures:
        raise typer.Exit(FAILED)
