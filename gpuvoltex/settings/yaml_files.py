"""Settings as a YAML file that people read and edit."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from gpuvoltex.core.checks import refuse_unknown
from gpuvoltex.core.files import replaced
from gpuvoltex.core.keywords import KEYWORDS, WHOLE_NUMBERS
from gpuvoltex.descriptors.pyradiomics_parameters import SECTIONS, Parameters
from gpuvoltex.descriptors.recipes import RECIPES
from gpuvoltex.descriptors.settings import (
    FORMAT_VERSION,
    PATCH_SETTINGS,
    Settings,
    default_settings,
    joined,
    split,
)

SUFFIXES = (".yaml", ".yml")
_LARGEST_FILE = 2**20
_FORMS = {name: keyword.form for name, keyword in KEYWORDS.items()}
_FORMS |= {"voxel_size": _FORMS["resample"], **dict.fromkeys(PATCH_SETTINGS, WHOLE_NUMBERS)}


def write(settings: Settings, path: Path) -> None:
    """Every setting is spelled out, so that the file does not depend on the defaults."""
    members = split(settings)
    patches = {name: settings[name] for name in PATCH_SETTINGS if name in settings}
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = None, False  # type: ignore[assignment]
    with replaced(path) as draft:
        yaml.dump({"format_version": FORMAT_VERSION, **patches, "descriptors": members}, draft)


def read(path: Path) -> Settings:
    """What the file leaves out takes its default."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is past the limit of 1 MiB")
        return _checked(YAML(typ="safe", pure=True).load(path))
    except (TypeError, ValueError, YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not a usable settings file: {error}") from None


def _checked(content: Any) -> Settings:
    if not isinstance(content, dict):
        raise ValueError('it must begin with a line such as "descriptor: fused"')
    if content.keys() & set(SECTIONS):
        content = {"descriptor": "pyradiomics", "parameters": content}
    if content.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"its format_version is not {FORMAT_VERSION}; upgrade to read it")
    patches = {name: _value(name, content.pop(name)) for name in PATCH_SETTINGS if name in content}
    members = [content]
    if "descriptors" in content:
        refuse_unknown(content, ["descriptors", *PATCH_SETTINGS], "setting at the top")
        members = content["descriptors"]
    if not (isinstance(members, list) and members and all(isinstance(m, dict) for m in members)):
        raise ValueError('descriptors must be a list, with items such as "- descriptor: fused"')
    sides = {
        name: (found * 3 if len(found) == 1 else found) for name, found in patches.items() if found
    }
    return {**joined(list(map(_member, members))), **{n: list(s) for n, s in sides.items()}}


def _member(given: dict[Any, Any]) -> Settings:
    if "descriptor" not in given:
        refuse_unknown(given, ["descriptor", "descriptors", *KEYWORDS], "setting of a descriptor")
        raise ValueError('it names no descriptor; add a line such as "descriptor: fused"')
    name = _text("descriptor", given["descriptor"])
    refuse_unknown([name], RECIPES, "descriptor")
    recipe, settings = RECIPES[name](), {"descriptor": name, **default_settings(name)}
    known = [*settings, "voxel_size", *["random_state"] * recipe.learns]
    refuse_unknown(given, known, f"setting of {name}")
    for key in given.keys() - {"descriptor"}:
        settings[key] = recipe.plain(key, _value(key, given[key]))
    if not isinstance(settings.get("voxel_size") or [], list):
        raise ValueError("voxel_size takes three sizes, along z, y and x")
    return settings


def _value(name: str, value: Any) -> Any:
    """A value may be written as YAML has it or as the command line does."""
    if name == "parameters":
        Parameters.checked(value)
    if value is None or name == "parameters":
        return value
    parts = value if isinstance(value, list) else [value]
    return _FORMS[name].parsed(name, ",".join("-" if p is None else _text(name, p) for p in parts))


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"{name} holds a list or mapping where a plain value belongs")
    return str(value)
