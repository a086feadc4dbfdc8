"""Groups of options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from gpuvoltex.descriptors.recipes import Recipe

Pair = tuple[float, float] | None


def option_in(panel: str) -> Callable[..., Any]:
    def option(about: str, *flags: str, **more: Any) -> Any:
        return typer.Option(*flags, help=about, rich_help_panel=panel, show_default=False, **more)

    return option


_describing = option_in("Descriptor")
_grey = option_in("Grey scale")
_patching = option_in("Patches")
_reading = option_in("Reading")
_running = option_in("Running")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _numbers(text: str, name: str) -> tuple[int, ...]:
    parts = words_in(text)
    if not parts or not all(part.isdecimal() for part in parts):
        raise ValueError(f'{_flag(name)} takes whole numbers such as 1,2, not "{text}"')
    return tuple(map(int, parts))


def sizes_in(text: str) -> Any:
    if text.lower() in ("auto", "none"):
        return {"auto": "auto", "none": None}[text.lower()]
    try:
        sizes = [None if part.strip() == "-" else float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f'--resample takes sizes such as 1 or -,0.5,0.5, not "{text}"') from None
    return sizes[0] if len(sizes) == 1 else tuple(sizes)


def _sigma_in(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise ValueError(f'--noise-sigma takes a number or auto, not "{text}"') from None


def words_in(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


@dataclass
class GreyScale:
    levels: Annotated[int | None, _grey("Grey levels, up to 1,024. Default 32.")] = None
    bin_width: Annotated[float | None, _grey("Bins of this width, in place of --levels.")] = None
    value_range: Annotated[Pair, _grey("One grey scale for all inputs.", metavar="LO HI")] = None
    percentiles: Annotated[
        Pair, _grey("A grey scale between each region's percentiles.", metavar="LO HI")
    ] = None


@dataclass
class Describing(GreyScale):
    descriptor: Annotated[
        str,
        _describing(
            "fused (the default), glcm, iglcm, bm3delbp, lbp2d, ibsi, tree or dominant.",
            "--descriptor",
            "-d",
        ),
    ] = "fused"
    resample: Annotated[
        str | None,
        _describing(
            "A voxel size in mm; z,y,x with - to keep an axis; or none. Default auto: that of the"
            " training scans."
        ),
    ] = None
    interpolation: Annotated[
        str | None, _describing("Of --resample: linear (the default) or cubic.")
    ] = None
    round_values: Annotated[
        bool | None, _describing("Then round to whole numbers, as suits CT.", "--round-values")
    ] = None
    resegment: Annotated[
        Pair,
        _describing("Keep only voxels with such values; inf leaves an end open.", metavar="LO HI"),
    ] = None
    outliers: Annotated[
        float | None, _describing("Keep only voxels within this many deviations of the mean.")
    ] = None
    families: Annotated[
        str | None,
        _describing("Of ibsi. Default glcm,glrlm,glszm,gldzm,ngtdm,ngldm,stats,histogram."),
    ] = None
    aggregations: Annotated[
        str | None, _describing("Of ibsi. Default avg,comb; dir gives each direction's values.")
    ] = None
    distances: Annotated[str | None, _describing("Of the pairs. Default 1,2.")] = None
    radii: Annotated[str | None, _describing("Of the patterns. Default 2,4, or 1 in 3-D.")] = None
    planes: Annotated[str | None, _describing("Default xy,xz,yz.")] = None
    joint: Annotated[bool | None, _describing("The patterns' joint histogram.", "--joint")] = None
    noise_sigma: Annotated[
        str | None,
        _describing("On a scale of 0 to 255; 0 skips BM3D. Default auto: 18, or 0 if segmented."),
    ] = None
    profile: Annotated[str | None, _describing("Of BM3D: default or quality.")] = None
    denoiser: Annotated[str | None, _describing("native, or reference for the bm3d package.")] = (
        None
    )

    invariant: Annotated[
        bool | None, _describing("3-D patterns that ignore rotation.", "--invariant")
    ] = None
    max_leaves: Annotated[int | None, _describing("Of the tree. Default 256.")] = None
    n_patterns: Annotated[int | None, _describing("Dominant patterns. Default 256.")] = None

    def recipe(self, running: "Running") -> "Recipe":
        from gpuvoltex.descriptors.recipes import recipe_of

        recipe = recipe_of(self.descriptor)
        for name, value in vars(self).items():
            if value is None or name == "descriptor":
                continue
            if not hasattr(recipe, name):
                raise ValueError(
                    f"{_flag(name)} does not apply to the {self.descriptor} descriptor"
                )
            if name in ("distances", "radii"):
                value = _numbers(value, name)
            elif name == "resample":
                value = sizes_in(value)
            elif name == "noise_sigma":
                value = _sigma_in(value)
            elif name in ("planes", "families", "aggregations"):
                value = words_in(value)
            setattr(recipe, name, value)
        running.apply_to(recipe)
        return recipe


@dataclass
class Patches:
    patch: Annotated[str | None, _patching("Walk each scan in patches of this side, or z,y,x.")] = (
        None
    )
    step: Annotated[
        str | None, _patching("Between them. Default the patch in extract, and else half of it.")
    ] = None

    def sizes(self) -> tuple[Any, ...]:
        patch, step = (text and _numbers(text, name) for name, text in vars(self).items())
        return tuple(sides[0] if sides and len(sides) == 1 else sides for sides in (patch, step))


@dataclass
class Reading:
    mask: Annotated[
        str | None,
        _reading(
            "A mask for every input. Each label is a row, or with train --patch a class.",
            "--mask",
            "-m",
        ),
    ] = None
    mask_label: Annotated[
        str | None, _reading("The one label to use, or several to merge, as 1,2.")
    ] = None
    channel: Annotated[int | None, _reading("Of colour or 4-D data, from 0.")] = None
    time: Annotated[int | None, _reading("Of 4-D data, from 0.")] = None
    dataset: Annotated[
        str | None, _reading("The array of an HDF5 or Zarr file, or a DICOM series' UID.")
    ] = None
    axes: Annotated[
        str | None, _reading("What the stored axes are, as czyx, if the file is wrong.")
    ] = None
    resample_mask: Annotated[
        bool, _reading("Take a mask on another grid to the image's.", "--resample-mask")
    ] = False

    def keywords(self) -> dict[str, Any]:
        from gpuvoltex.cohort.jobs import whole_numbers_in

        label = self.mask_label and whole_numbers_in(self.mask_label, "--mask-label", several=True)
        return {**vars(self), "mask_label": label}


@dataclass
class Running:
    backend: Annotated[str, _running("auto (the default), numpy or cuda.")] = "auto"
    threads: Annotated[
        int | None, _running("CPU threads of each process. Default all cores.", min=1)
    ] = None
    max_memory: Annotated[
        str | None, _running("For each process, as 4GB; larger volumes are streamed.")
    ] = None
    quiet: Annotated[bool, _running("Show no progress.", "--quiet", "-q")] = False

    def set_threads(self) -> None:
        from gpuvoltex.core.threads import set_num_threads

        if self.threads:
            set_num_threads(self.threads)

    def apply_to(self, recipe: "Recipe") -> None:
        self.set_threads()
        recipe.backend, recipe.max_memory = self.backend, self.max_memory


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)
    }
    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for part in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{part.name: given.pop(part.name) for part in fields(group)})
        command(**given)

    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    grouped.__annotations__ = {part.name: part.annotation for part in flat}
    return grouped
