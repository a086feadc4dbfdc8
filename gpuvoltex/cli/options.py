"""Groups of options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuvoltex.core.constants import HARALICK
from gpuvoltex.core.keywords import (
    FEATURES,
    GREY_SCALE,
    OPTIONS,
    PAIR,
    PREPROCESSING,
    READING,
    WHOLE_NUMBERS,
    words_in,
)
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.recipes import RECIPES, InLevels, name_of
from gpuvoltex.descriptors.unions import recipes_of

if TYPE_CHECKING:
    from gpuvoltex.cohort.sources import Cohort


def option_in(panel: str) -> Callable[..., Any]:
    def option(about: str, *flags: str, **more: Any) -> Any:
        return typer.Option(*flags, help=about, rich_help_panel=panel, show_default=False, **more)

    return option


def output_option(about: str) -> Any:
    return typer.Option("--output", "--out", "-o", help=about)


_describing = option_in("Descriptor")
_mapping = option_in("Maps")
_patching = option_in("Patches")
_reading = option_in("Reading")
_running = option_in("Running")
_PANELS = [
    (FEATURES, _describing),
    (GREY_SCALE, option_in("Grey scale")),
    (PREPROCESSING, option_in("Preprocessing")),
    (READING, _reading),
]

Sources = Annotated[
    list[str],
    typer.Argument(help="Volumes, folders, and CSV or Excel manifests.", show_default=False),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output, whatever it holds.")
]
NoStack = Annotated[
    bool, _reading("Take each picture of a folder for a sample, and not for a slice.", "--no-stack")
]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option_for(name: str, recipes: dict[str, Any]) -> inspect.Parameter:
    """A keyword, as an option that is None unless it is given."""
    keywords, option = next(panel for panel in _PANELS if name in panel[0])
    keyword, kind = keywords[name], keywords[name].form.option_type
    about = " ".join(
        filter(None, [keyword.summary, keyword.on_the_command_line, _usage(name, recipes)])
    )
    shown = option(about, _flag(name), metavar="LO HI" if keyword.form is PAIR else None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, shown]
    )


def _usage(name: str, recipes: dict[str, Any]) -> str:
    """Which of these descriptors take this keyword, and with what default."""
    takers: dict[Any, list[str]] = {}
    for descriptor, recipe in recipes.items():
        if hasattr(recipe, name):
            takers.setdefault(getattr(recipe, name), []).append(descriptor)
    sentences = []
    for default, names in takers.items():
        has_default = default is not None and default is not False
        text = ",".join(map(str, default)) if isinstance(default, tuple) else default
        if len(names) < len(recipes):
            sentences.append(f"For {', '.join(names)}{f'; default {text}' * has_default}.")
        elif has_default:
            sentences.append(f"Default {text}.")
    return " ".join(sentences)


def _parsed(name: str, value: Any) -> Any:
    return OPTIONS[name].form.parsed(_flag(name), value) if isinstance(value, str) else value


@dataclass
class Mapping:
    features: Annotated[
        str | None,
        _mapping(
            f"Haralick's measures ({', '.join(HARALICK)}), IBSI's families (stats, histogram,"
            " glcm, glrlm, glszm, ngtdm, ngldm) or its tags, as in contrast,stat_mean,glrlm.",
            "--features",
            "-f",
        ),
    ] = None
    radius: Annotated[
        int | None, _mapping("The radius of the window around each voxel, in voxels. Default 2.")
    ] = None
    radius_mm: Annotated[float | None, _mapping("That radius in millimetres.")] = None
    dimensions: Annotated[
        str | None, _mapping("3D (the default), or 2D for windows in slices.")
    ] = None
    options: dict[str, Any] = field(
        default_factory=dict,
        metadata={"names": GREY_SCALE | PREPROCESSING, "recipes": {"maps": InLevels}},
    )

    def keywords(self) -> dict[str, Any]:
        """Those that were given."""
        own = {**vars(self), "features": self.features and words_in(self.features)}
        shared = {name: _parsed(name, value) for name, value in own.pop("options").items()}
        return {name: value for name, value in own.items() if value is not None} | shared


@dataclass
class Describing:
    descriptor: Annotated[
        str | None,
        _describing(
            f"One of {', '.join(RECIPES)}, or several as fused,ibsi. Default fused.",
            "--descriptor",
            "-d",
        ),
    ] = None
    settings: Annotated[
        Path | None,
        _describing(
            "Take the descriptors from a settings file, a table or a model. Other options"
            " override it.",
            exists=True,
        ),
    ] = None
    keywords: dict[str, Any] = field(default_factory=dict, metadata={"names": OPTIONS})

    def recipes(self, kinds: dict[str, Any] = RECIPES) -> list[Any]:
        """Made of these classes. An option goes to each descriptor that takes it."""
        if self.settings and self.descriptor:
            raise ValueError("--settings names the descriptors, so leave out --descriptor")
        if self.settings:
            from gpuvoltex.settings.files import recipes_in

            recipes = recipes_in(self.settings, kinds)
        else:
            recipes = [kinds[name_of(one)]() for one in recipes_of(self.descriptor or "fused")]
        for name, value in self.keywords.items():
            if not (takers := [recipe for recipe in recipes if hasattr(recipe, name)]):
                names = " or ".join(map(name_of, recipes))
                raise ValueError(f"{_flag(name)} does not apply to the {names} descriptor")
            for recipe in takers:
                setattr(recipe, name, _parsed(name, value))
        return recipes


@dataclass
class Patches:
    patch: Annotated[
        str | None, _patching("Cut each scan into patches of this side, or of z,y,x voxels.")
    ] = None
    step: Annotated[
        str | None,
        _patching(
            "The distance between patches. Default a whole patch in extract, and else half of one."
        ),
    ] = None

    def sizes(self) -> tuple[Any, ...]:
        patch, step = (
            text and WHOLE_NUMBERS.parsed(_flag(name), text) for name, text in vars(self).items()
        )
        return tuple(sides[0] if sides and len(sides) == 1 else sides for sides in (patch, step))


@dataclass
class Reading:
    mask: Annotated[
        str | None,
        _reading(
            "A mask for every input. Each label or structure is a row, or with train --patch a"
            " class.",
            "--mask",
            "-m",
        ),
    ] = None
    options: dict[str, Any] = field(default_factory=dict, metadata={"names": READING})
    no_convert: Annotated[
        bool,
        _reading(
            "Keep DICOM values as they are stored: no SUV, palette, inversion or value mapping.",
            "--no-convert",
        ),
    ] = False
    no_stack: NoStack = False

    def apply_to(self, *recipes: Recipe) -> None:
        for recipe in recipes:
            recipe.convert = recipe.convert and not self.no_convert

    def cohort(self, sources: Any, searched: bool = False) -> "Cohort":
        from gpuvoltex.cohort.sources import cohort_of

        return cohort_of(sources, self.keywords(), searched, not self.no_stack)

    def keywords(self) -> dict[str, Any]:
        from gpuvoltex.cohort.sources import labels_in

        given = {**dict.fromkeys(READING), "resample_mask": False, **self.options}
        label = given["mask_label"] and labels_in(given["mask_label"], "--mask-label")
        return {"mask": self.mask, **given, "mask_label": label}


@dataclass
class Running:
    backend: Annotated[str, _running("auto (the default), numpy or cuda.")] = "auto"
    threads: Annotated[
        int | None, _running("CPU threads of each process. Default all cores.", min=1)
    ] = None
    max_memory: Annotated[
        str | None,
        _running(
            "The working memory of each process, as in 4GB. Larger volumes are streamed. Default"
            " half of what is available."
        ),
    ] = None
    quiet: Annotated[bool, _running("Show no progress.", "--quiet", "-q")] = False

    def set_threads(self) -> None:
        from gpuvoltex.core.threads import set_num_threads

        if self.threads:
            set_num_threads(self.threads)

    def apply_to(self, *recipes: Recipe) -> None:
        self.set_threads()
        for recipe in recipes:
            recipe.backend, recipe.max_memory = self.backend, self.max_memory


def _options_of(group: Any) -> list[inspect.Parameter]:
    """One for each field, but a field with "names" stands for those keywords."""
    own = inspect.signature(group).parameters
    return [
        option
        for part in fields(group)
        for recipes in [part.metadata.get("recipes", RECIPES)]
        for option in [_option_for(name, recipes) for name in part.metadata.get("names", ())]
        or [own[part.name]]
    ]


def _taken(part: Any, given: dict[str, Any]) -> Any:
    if "names" not in part.metadata:
        return given.pop(part.name)
    values = {name: given.pop(name) for name in part.metadata["names"]}
    return {name: value for name, value in values.items() if value is not None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)
    }
    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for part in (_options_of(groups[name]) if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{part.name: _taken(part, given) for part in fields(group)})
        command(**given)

    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    grouped.__annotations__ = {part.name: part.annotation for part in flat}
    return grouped
