"""What `gpuvoltex predict` does with patches."""

from pathlib import Path

import typer

from gpuvoltex.cli import volume_files
from gpuvoltex.cli.messages import FAILED, say
from gpuvoltex.cli.options import Running
from gpuvoltex.cohort.sources import Cohort
from gpuvoltex.core.errors import OutputError
from gpuvoltex.descriptors.inputs import Loaded
from gpuvoltex.io.writing import write, written_suffix
from gpuvoltex.learn.lookups import descriptors_in
from gpuvoltex.learn.patch_rows import plans_of
from gpuvoltex.learn.segmentation import Segmenter


def segment(
    model: Segmenter, cohort: Cohort, running: Running, output: Path | None, overwrite: bool
) -> None:
    model.patching()
    paths = _outputs(cohort, output)
    volume_files.check_free(paths, (file for job in cohort.jobs for file in job.files()), overwrite)
    for descriptor in descriptors_in(model.estimator_):
        running.apply_to(descriptor)
    failed, reading = False, plans_of(model.estimator_, fitted=True)[0].reading
    for job, path in zip(cohort.jobs, paths, strict=True):
        try:
            volume = job.load(reading)
            (classes,) = model.predict([Loaded(job.name, volume)], not running.quiet)
        except (ValueError, FileNotFoundError, PermissionError) as error:
            say(f"failed: {job.name}: {getattr(error, 'cause', error)}")
            failed = True
        else:
            write(path, classes, volume)
            print(path)
    legend = zip(model.codes_.tolist(), model.classes_.tolist(), strict=True)
    if named := [f"{code} is {name}" for code, name in legend if str(code) != str(name)]:
        say(f"In the volumes, {', '.join(named)}.")
    if failed:
        raise typer.Exit(FAILED)


def _outputs(cohort: Cohort, output: Path | None) -> list[Path]:
    if output and written_suffix(output):
        if len(cohort.jobs) > 1:
            raise OutputError(f"there are {len(cohort.jobs)} scans, so the output must be a folder")
        return [output]
    return volume_files.one_for_each(cohort, output or Path(), "classes")
