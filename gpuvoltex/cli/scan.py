"""gpuvoltex scan."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import NoStack, Overwrite, output_option
from gpuvoltex.core.cautions import counted
from gpuvoltex.core.errors import OutputError

if TYPE_CHECKING:
    from gpuvoltex.io.found import Entry


def scan(
    folder: Annotated[
        Path,
        typer.Argument(help="An export, or any folder of scans.", exists=True, file_okay=False),
    ],
    output: Annotated[Path | None, output_option("A .csv file. Default stdout.")] = None,
    no_stack: NoStack = False,
    overwrite: Overwrite = False,
) -> None:
    """List a folder's scans and their masks as a manifest to edit, reading only headers.

    What was skipped goes to NAME.skipped.csv, with the reason, in rows that fit the manifest.
    """
    import pandas

    from gpuvoltex.cli.results import Results, write_frame
    from gpuvoltex.cohort.stored_tables import sidecar_of
    from gpuvoltex.io.discovery import search

    if output and output.suffix.lower() != ".csv":
        raise OutputError(f"the output must end in .csv, not {output.name}")
    files = [output, output.with_suffix(".skipped.csv")] if output else []
    results = output and Results(files, sidecar_of(output), [str(folder)], overwrite)
    found, beside = search(folder, stack=not no_stack), output.parent if output else Path()
    rows = [_row_of(entry, beside) for entry in found.entries]
    rows += [{**_row_of(entry, beside), "why_skipped": why} for entry, why, _ in found.skipped]
    table = pandas.DataFrame(rows, columns=None if rows else ["path"], dtype=object)
    table = table.loc[:, (table != "").any() | table.columns.isin(["path", "mask", "mask_label"])]
    write_frame(table[: len(found.entries)].drop(columns="why_skipped", errors="ignore"), output)
    if results:
        write_frame(table[len(found.entries) :], files[1])
        results.record()

    found.report_stacks()
    for doubt in found.doubts:
        say(f"warning: {doubt}")
    for why, count in Counter(one.why for one in found.skipped).items():
        say(f"{count:,} skipped, as {why}")
    with_masks = sum(bool(entry.mask) for entry in found.entries)
    listing = f"; {files[1]} lists what was skipped" if files and found.skipped else ""
    say(
        f"{output or folder}: {counted(len(found.entries), 'scan')}, {with_masks:,} with a"
        f" mask{listing}"
    )


def _row_of(entry: "Entry", beside: Path) -> dict[str, str]:
    from gpuvoltex.core.volume import Series
    from gpuvoltex.io.masks.reading import names_in

    header = (entry.series or Series("", "", "", "", "")).cells()
    return {
        "path": _as_in_a_manifest(entry.path, beside),
        "dicom_series": entry.dataset or "",
        "mask": _as_in_a_manifest(entry.mask, beside) if entry.mask else "",
        "mask_label": "",
        "structures": "; ".join(names_in(entry.mask)) if entry.mask else "",
        **header,
    }


def _as_in_a_manifest(path: Path, beside: Path) -> str:
    """Relative where the two share a folder, and never with a start that means something else."""
    path, beside = Path(os.path.realpath(path.parent), path.name), beside.resolve()
    if path.parts[:2] != beside.parts[:2]:
        return path.as_posix()
    relative = Path(os.path.relpath(path, beside)).as_posix()
    return relative if relative[0].isalnum() or relative[0] == "." else f"./{relative}"
