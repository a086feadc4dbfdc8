"""A descriptor's settings as tables and models store them, and those of earlier formats."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gpuvoltex.core.cautions import numbered
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.recipes import RECIPES, name_of

FORMAT_VERSION = 2
Settings = dict[str, Any]

_RUN_ONLY = ("backend", "common_range", "defaults_of")
PATCH_SETTINGS = ("patch", "step")


def settings_of(recipes: Sequence[Recipe]) -> Settings:
    return joined([named(recipe, recipe.settings()) for recipe in recipes])


def named(recipe: Recipe, keywords: Settings) -> Settings:
    """These keywords of a recipe, with its name and any voxel size that fitting found."""
    settings = {"descriptor": name_of(recipe), **keywords}
    sizes = recipe.remembered_voxel_size()
    return {**settings, "voxel_size": list(sizes)} if sizes else settings


def joined(members: Sequence[Settings]) -> Settings:
    """The settings of several descriptors go under their names, as in "ibsi.levels"."""
    if len(members) == 1:
        return dict(members[0])
    kinds = [member["descriptor"] for member in members]
    settings = {"descriptor": ",".join(kinds)}
    for name, member in zip(numbered(kinds), members, strict=True):
        settings |= {f"{name}.{key}": member[key] for key in member if key != "descriptor"}
    return settings


def split(settings: Mapping[str, Any]) -> list[Settings]:
    """Each descriptor's own, without those of the run."""
    kinds = settings["descriptor"].split(",")
    if len(kinds) == 1:
        return [
            {key: settings[key] for key in settings if key not in (*_RUN_ONLY, *PATCH_SETTINGS)}
        ]
    members = {
        name: {"descriptor": kind} for name, kind in zip(numbered(kinds), kinds, strict=True)
    }
    for key, value in settings.items():
        name, _, own = key.partition(".")
        if name in members:
            members[name][own] = value
    return list(members.values())


def recipes_from(settings: Mapping[str, Any], kinds: Mapping[str, Any]) -> list[Any]:
    """Make the descriptors again, of these classes."""
    recipes = []
    for member in split(settings):
        name, sizes = member.pop("descriptor"), member.pop("voxel_size", None)
        if name not in kinds:
            raise ValueError(f"{name} is not one of gpuvoltex's descriptors")
        if "words" in member:
            raise ValueError(f"they lack the patterns that {name} had learned; give its model")
        defaults = default_settings(name)
        changed = {
            k: value for k, value in member.items() if k not in defaults or value != defaults[k]
        }
        recipes.append(kinds[name](**changed))
        if sizes:
            recipes[-1].voxel_size_ = tuple(sizes)
    return with_patches(recipes, settings)


def with_patches(recipes: list[Any], settings: Mapping[str, Any]) -> list[Any]:
    """Note on the first, as `patches_`, the patches that `extract` is to take unless told."""
    if patches := {name: settings[name] for name in PATCH_SETTINGS if name in settings}:
        recipes[0].patches_ = patches
    return recipes


def old_defaults(settings: Mapping[str, Any]) -> Settings:
    """What must be spelled out, for these settings to mean what they did in format 1."""
    changes: Settings = {"convert": False} if settings.get("convert", True) else {}
    takes_a_scale = not RECIPES.get(settings["descriptor"], Recipe).learns
    if takes_a_scale and not settings.get("common_range") and settings["percentiles"] is None:
        changes["percentiles"] = [0, 100]
    if settings["resample"] == "auto":
        changes["resample"] = None
    if settings.get("noise_sigma") == "auto":
        changes["noise_sigma"] = 18
    return changes


def from_format_1(settings: Mapping[str, Any]) -> Settings:
    """That format left out the three steps of preprocessing unless they were set."""
    complete = {"round_values": False, "resegment": None, "outliers": None, **settings}
    recipe = RECIPES.get(settings["descriptor"], Recipe)()
    plain = {name: recipe.plain(name, value) for name, value in complete.items()}
    newer = {
        name: value
        for name, value in default_settings(settings["descriptor"]).items()
        if name != "convert"
    }
    return {**newer, **plain, **old_defaults(plain), "defaults_of": "0.2.0"}


def deciding(provenance: Mapping[str, Any]) -> Settings:
    """Those of a table's settings that decide its values, with the range that was used."""
    settings = dict(provenance["settings"])
    if settings.get("common_range"):
        settings |= {
            key: provenance["value_range"] for key in settings if key.endswith("value_range")
        }
    return {name: value for name, value in settings.items() if name not in _RUN_ONLY}


def in_effect(settings: Mapping[str, Any]) -> Settings:
    """The settings to compare: without unused ones, or those that depend on the rows."""
    members = split(settings) if settings else []
    for member in members:
        member.pop("voxel_size", None)
        member.pop("convert", None)
        extremes = member["descriptor"] == "ibsi" and member.get("percentiles") == [0, 100]
        if member.get("value_range") or extremes:
            member.pop("percentiles", None)
    return joined(members)


def converts(settings: Mapping[str, Any]) -> bool:
    return all(member.get("convert", True) for member in split(settings))


def default_settings(descriptor: str) -> Settings:
    """Of one descriptor, or of several whose names have commas between them."""
    members = [
        {"descriptor": kind, **(Recipe.settings(RECIPES[kind]()) if kind in RECIPES else {})}
        for kind in descriptor.split(",")
    ]
    defaults = joined([{k: v for k, v in m.items() if k != "random_state"} for m in members])
    del defaults["descriptor"]
    return defaults


def as_cell(settings: Mapping[str, Any]) -> str:
    """For each row of a table: the settings that are not this format's defaults, as JSON."""
    defaults = default_settings(settings["descriptor"])
    changed = {
        n: value for n, value in settings.items() if n not in defaults or defaults[n] != value
    }
    return json.dumps({"format": FORMAT_VERSION, **changed}, separators=(",", ":"))


def from_cell(cell: str) -> Settings:
    try:
        changed = json.loads(cell)
        version, defaults = changed.pop("format"), default_settings(changed["descriptor"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(f"its extraction_settings were changed, to {cell!r}") from None
    if version > FORMAT_VERSION:
        raise ValueError("a newer gpuvoltex wrote it; upgrade to read it")
    return {**defaults, **changed}


def difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """The name of a setting in which the two differ."""
    return next((name for name in {**one, **other} if one.get(name) != other.get(name)), None)
