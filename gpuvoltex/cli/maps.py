"""gpuvoltex maps."""

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import GreyScale, Reading, Running
from gpuvoltex.core.cautions import counted
from gpuvoltex.core.keywords import words_in

_MOST_IN_A_PREVIEW = 24


def maps(
    scan: Annotated[Path, typer.Argument(help="One volume.", exists=True)],
    grey_scale: GreyScale,
    reading: Reading,
    running: Running,
    features: Annotated[
        str | None,
        typer.Option(
            "--features",
            "-f",
            help="Haralick's measures, as contrast,entropy. Default all but mcc. With none,"
            " only the filtered images are written.",
        ),
    ] = None,
    radius: Annotated[int, typer.Option(help="Of the cube around each voxel.")] = 2,
    filters: Annotated[
        str | None,
        typer.Option(help="Write and map each of these images, as original,log:2,wavelet:coif1."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "--out",
            "-o",
            help="A folder, or a .nii.gz, .nii, .nrrd or .tif name. Default SCAN_maps/.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--format", help="In a folder: nii.gz, nii, nrrd or tif. Default as the scan."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that exist.")
    ] = False,
) -> None:
    """Map Haralick's measures of the cube around each voxel, on the scan's grid, with a preview."""
    import gpuvoltex as gv
    from gpuvoltex.cli import volume_files
    from gpuvoltex.core.checks import choices
    from gpuvoltex.core.windows import SLIDING
    from gpuvoltex.filters.spelling import filters_in, names_of, prefix_of
    from gpuvoltex.io.writing import written_suffix
    from gpuvoltex.regions.scans import Scan

    measures: Sequence[str] = ()
    if features != "none":
        measures = choices("--features", words_in(features) if features else SLIDING, gv.HARALICK)
    chosen = filters_in(filters or "original")
    images = list(chain(*names_of(chosen)))
    filtered = [own for own in chosen if not isinstance(own, gv.filters.Original)]
    names = list(chain(*names_of(filtered)))
    names += [prefix_of(image) + measure for image in images for measure in measures]
    if not names:
        raise ValueError("--features none leaves nothing to write without --filters")
    place = output or Path(f"{volume_files.stem_of(scan)}_maps")
    if suffix := written_suffix(place):
        if kind:
            raise ValueError(f"{place.name} names its format, so leave out --format")
        stem = place.name[: -len(suffix)].removesuffix(".ome")
        suffix = place.name[len(stem) :]
        paths = [place.with_name(f"{stem}_{name}{suffix}") for name in names]
        paths, picture = paths if len(names) > 1 else [place], place.with_name(f"{stem}.png")
    else:
        volume_files.check_folder(place)
        suffix = volume_files.suffix_for(scan, kind)
        paths, picture = [place / f"{name}{suffix}" for name in names], place / "preview.png"
    volume_files.check_free([*paths, picture], [scan, reading.mask], overwrite)

    running.set_threads()
    volume = gv.read(
        scan, convert=not reading.no_convert, max_memory=running.max_memory, **reading.keywords()
    )
    region = Scan.checked(volume, str(scan)).labels
    settings: dict[str, Any] = grey_scale.keywords | {
        "backend": running.backend,
        "max_memory": running.max_memory,
        "progress": not running.quiet,
    }
    found: dict[str, Any] = {}
    if filtered:
        found |= gv.apply_filter(
            volume, filtered, backend=running.backend, max_memory=running.max_memory
        )
    if measures:
        found |= gv.texture_maps(volume, measures, radius=radius, filters=chosen, **settings)
    volume_files.write_all(paths, list(found.values()), volume)
    shown = dict(islice(found.items(), _MOST_IN_A_PREVIEW))
    gv.preview(gv.Volume(volume.array, region, volume.spacing), shown, picture)
    if not running.quiet:
        say(f"{picture.parent}: {counted(len(paths), 'map')}, and {picture.name}")
