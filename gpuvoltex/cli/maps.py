"""gpuvoltex maps."""

import json
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import Mapping, Overwrite, Reading, Running, output_option
from gpuvoltex.core.cautions import counted

if TYPE_CHECKING:
    from gpuvoltex.maps.recipe import MapRecipe

_MOST_IN_A_PREVIEW = 23
_RECORD = "gpuvoltex maps"


def maps(
    scan: Annotated[Path, typer.Argument(help="One volume.", exists=True)],
    mapping: Mapping,
    reading: Reading,
    running: Running,
    settings: Annotated[
        Path | None,
        typer.Option(
            help="The JSON file beside earlier maps, or a parameter file of pyradiomics.",
            exists=True,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        output_option("A folder, or a .nii.gz, .nii, .nrrd or .tif name. Default SCAN_maps/."),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--format", help="In a folder: nii.gz, nii, nrrd or tif. Default as the scan."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Map the features of the window around each voxel, with a preview and the settings.

    The default features are all of Haralick's measures except mcc. Filtered images are written
    too, and --features none writes only those.
    """
    import gpuvoltex as gv
    from gpuvoltex.cli import volume_files
    from gpuvoltex.core.files import replaced
    from gpuvoltex.features.filtering import filters_for
    from gpuvoltex.filters.spelling import names_of
    from gpuvoltex.maps.api import Maps, mapped_volume, maps_by

    running.set_threads()
    recipe = _recipe(mapping, running, settings)
    has_maps = recipe.features != ("none",)
    volume = gv.read(
        scan, convert=not reading.no_convert, max_memory=running.max_memory, **reading.keywords()
    )
    chosen = filters_for(volume.array.shape, recipe.chosen_filters())
    filtered = [own for own in chosen if not isinstance(own, gv.filters.Original)]
    names = [
        *chain(*names_of(filtered)),
        *(recipe.map_names(volume.array.ndim) if has_maps else ()),
    ]
    if not names:
        raise ValueError("--features none leaves nothing to write without --filters")
    paths, picture, record = _outputs(scan, names, output, kind)
    volume_files.check_free([*paths, picture, record], [scan, reading.mask], overwrite)

    made = maps_by(recipe, volume, not running.quiet) if has_maps else Maps()
    volume = made.volume if has_maps else mapped_volume(recipe, volume)
    where: dict[str, Any] = {"backend": running.backend, "max_memory": running.max_memory}
    found = (gv.apply_filter(volume, filtered, **where) if filtered else {}) | made
    volume_files.write_all(paths, list(found.values()), volume)
    gv.preview(volume, dict(islice(found.items(), _MOST_IN_A_PREVIEW)), picture)
    with replaced(record) as draft:
        content = {_RECORD: recipe.settings(), "version": gv.__version__}
        draft.write_text(json.dumps(content, indent=1), encoding="utf-8")
    if not running.quiet:
        say(f"{picture.parent}: {counted(len(paths), 'map')}, {picture.name} and {record.name}")


def _recipe(mapping: Mapping, running: Running, settings: Path | None) -> "MapRecipe":
    from gpuvoltex.core.checks import refuse_unknown
    from gpuvoltex.descriptors.pyradiomics import PyRadiomicsRecipe
    from gpuvoltex.maps.api import recipe_for
    from gpuvoltex.maps.recipe import MapRecipe
    from gpuvoltex.settings.files import recipes_in

    stored: dict[str, Any] = {}
    if settings and settings.suffix.lower() == ".json":
        content = json.loads(settings.read_bytes())
        stored = content.get(_RECORD, {}) if isinstance(content, dict) else {}
    if "parameters" in stored:
        stored = {"features": PyRadiomicsRecipe(parameters=stored["parameters"])}
    elif settings and not stored:
        stored = {"features": recipes_in(settings)[0]}
        if not isinstance(stored["features"], PyRadiomicsRecipe):
            raise ValueError(f"{settings} is for a table of features, and not for maps")
    refuse_unknown(stored, MapRecipe().settings(), "setting of maps")
    where = {"backend": running.backend, "max_memory": running.max_memory}
    return recipe_for(**stored | mapping.keywords() | where)


def _outputs(
    scan: Path, names: list[str], output: Path | None, kind: str | None
) -> tuple[list[Path], Path, Path]:
    """The volumes, the preview and the settings."""
    from gpuvoltex.cli import volume_files
    from gpuvoltex.io.writing import written_suffix

    place = output or Path(f"{volume_files.stem_of(scan)}_maps")
    if not (suffix := written_suffix(place)):
        volume_files.check_folder(place)
        suffix = volume_files.suffix_for(scan, kind)
        return (
            [place / f"{name}{suffix}" for name in names],
            place / "preview.png",
            place / "maps.json",
        )
    if kind:
        raise ValueError(f"{place.name} names its format, so leave out --format")
    stem = place.name[: -len(suffix)].removesuffix(".ome")
    paths = [place.with_name(f"{stem}_{name}{place.name[len(stem) :]}") for name in names]
    return (
        paths if len(names) > 1 else [place],
        place.with_name(f"{stem}.png"),
        place.with_name(f"{stem}.maps.json"),
    )
