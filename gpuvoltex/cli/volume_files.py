"""Naming and writing the volumes that `maps` and `predict` make."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gpuvoltex.cohort.sources import Cohort
from gpuvoltex.core.arrays import Array
from gpuvoltex.core.checks import choice
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.files import check_writable
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.core.volume import Volume
from gpuvoltex.io.formats import format_of, named_format
from gpuvoltex.io.writing import WRITERS, write


def stem_of(scan: Path) -> str:
    return scan.resolve().name if scan.is_dir() else Path(scan.name.removesuffix(".gz")).stem


def suffix_for(scan: Path, chosen: str | None = None) -> str:
    """That of the format which the scan's users are likeliest to open."""
    if chosen:
        return "." + choice("--format", chosen.lstrip("."), [suffix[1:] for suffix in WRITERS])
    kind = format_of(scan) if scan.exists() else None
    if kind == "nrrd":
        return ".nrrd"
    return ".nii.gz" if kind in ("nifti", "dicom", "metaimage") else ".tif"


def check_folder(output: Path) -> None:
    if (
        named_format(output) or output.suffix.lower() in (".csv", ".parquet")
    ) and not output.is_dir():
        raise OutputError(
            f"the output is volumes: name a folder, or end it in {', '.join(WRITERS)}"
        )


def check_free(
    outputs: Sequence[Path], inputs: Iterable[Path | str | None], overwrite: bool
) -> None:
    given = {Path(path).expanduser().resolve() for path in inputs if path}
    for path in outputs:
        if path.resolve() in given:
            raise OutputError(f"{path} is an input; choose another output")
        if path.resolve().parent in given:
            raise OutputError(f"{path} would lie among the scan's own files; choose another output")
        if path.exists() and not overwrite:
            raise OutputError(f"{path} exists; choose another output, or use --overwrite")
    for path in outputs:
        check_writable(path)


def write_all(paths: Sequence[Path], arrays: Sequence[Array], like: Volume) -> None:
    for _ in threaded_map(lambda n: write(paths[n], arrays[n], like), range(len(paths))):
        pass


def one_for_each(cohort: Cohort, folder: Path, ending: str) -> list[Path]:
    """A volume in the folder for each scan, named after it."""
    check_folder(folder)
    scans = [job.source if isinstance(job.source, Path) else Path("unnamed") for job in cohort.jobs]
    stems = [stem_of(scan) for scan in scans]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [
            f"{n}_{scan.parent.name}_{stem}"
            for n, (scan, stem) in enumerate(zip(scans, stems, strict=True), 1)
        ]
    return [
        folder / f"{stem}_{ending}{suffix_for(scan)}"
        for scan, stem in zip(scans, stems, strict=True)
    ]
