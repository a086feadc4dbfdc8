"""A descriptor's settings as tables and models store them, and those of earlier formats."""

import json
from collections.abc import Mapping
from typing import Any

from gpuvoltex.descriptors.recipes import RECIPES, Recipe, name_of

FORMAT_VERSION = 2
Settings = dict[str, Any]

_RUN_ONLY = ("backend", "common_range", "defaults_of")


def settings_of(recipe: Recipe) -> Settings:
    return {"descriptor": name_of(recipe), **recipe.settings()}


def old_defaults(settings: Mapping[str, Any]) -> Settings:
    """What must be spelled out, for these settings to mean what they did in format 1."""
    changes: Settings = {}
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
    return {**plain, **old_defaults(plain), "defaults_of": "0.2.0"}


def deciding(provenance: Mapping[str, Any]) -> Settings:
    """Those of a table's settings that decide its values, with the range that was used."""
    settings = {**provenance["settings"], "value_range": provenance["value_range"]}
    return {name: value for name, value in settings.items() if name not in _RUN_ONLY}


def in_effect(settings: Mapping[str, Any]) -> Settings:
    """Less what changes no value, and less the voxel size, which each row gives."""
    unused = settings.get("value_range") or (
        settings.get("descriptor") == "ibsi" and settings.get("percentiles") == [0, 100]
    )
    dropped = {"voxel_size", "patch", "step", *["percentiles"] * bool(unused)}
    return {name: value for name, value in settings.items() if name not in dropped}


def default_settings(descriptor: str) -> Settings:
    return Recipe.settings(RECIPES[descriptor]()) if descriptor in RECIPES else {}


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
    defaults.pop("random_state", None)
    return {**defaults, **changed}


def difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """The name of a setting in which the two differ."""
    return next((name for name in {**one, **other} if one.get(name) != other.get(name)), None)
