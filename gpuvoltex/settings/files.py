"""Saving descriptors' settings, and making descriptors again from any file that holds some."""

import os
from pathlib import Path
from typing import Any

from gpuvoltex.cohort.stored_tables import provenance_of, read_table, record_in
from gpuvoltex.core.errors import OutputError
from gpuvoltex.core.files import check_writable
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.recipes import RECIPES, name_of
from gpuvoltex.descriptors.settings import (
    Settings,
    deciding,
    joined,
    named,
    recipes_from,
    settings_of,
    with_patches,
)
from gpuvoltex.descriptors.unions import recipes_of
from gpuvoltex.settings import yaml_files


def save_settings(
    descriptors: Any, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write all that decides some descriptors' values into a YAML file.

    Where they run (`backend`, `output` and `max_memory`) is not saved. Nor are the patterns that
    a descriptor has learned, which only `gpuvoltex.save` keeps.

    Parameters
    ----------
    descriptors : a descriptor, or a list of them
        What `load_settings` returns will also do.
    path : path
        It must end in ``.yaml`` or ``.yml``.
    overwrite : bool, default False
        Replace the file even if it is no settings file of ours.

    See Also
    --------
    load_settings : Read the file again.
    """
    file, recipes = Path(path).expanduser(), recipes_of(descriptors)
    if file.suffix.lower() not in yaml_files.SUFFIXES:
        raise OutputError(f"a settings file must end in .yaml or .yml, not {file.name}")
    members = list(map(_spelled_out, recipes))
    check_writable(file)
    if file.exists() and not overwrite:
        try:
            yaml_files.read(file)
        except ValueError:
            raise OutputError(f"{file} holds something else; set overwrite to replace it") from None
    yaml_files.write({**joined(members), **getattr(recipes[0], "patches_", {})}, file)


def _spelled_out(recipe: Recipe) -> Settings:
    if name_of(recipe) not in RECIPES:
        raise TypeError(f"a settings file holds gpuvoltex's own descriptors, not {name_of(recipe)}")
    recipe.check()
    settings = named(recipe, Recipe.settings(recipe))
    if not isinstance(settings.get("random_state", 0), int):
        settings["random_state"] = None
    return settings


def load_settings(path: str | os.PathLike[str]) -> Any:
    """Make the descriptors that a settings file, a table or a model describes.

    Parameters
    ----------
    path : path
        A YAML file as `save_settings` writes, which may leave out any setting that has its
        default; a parameter file of pyradiomics; a table that `gpuvoltex.extract` wrote; or a
        model that `gpuvoltex.save` wrote.

    Returns
    -------
    transformer
        The descriptor or, if there are several, a scikit-learn `FeatureUnion` of them. Given to
        `gpuvoltex.extract`, it makes a table's rows again, with its common range and its patches.

    Raises
    ------
    ValueError
        If a key is wrong. The message gives the nearest right one.

    Examples
    --------
    >>> import tempfile
    >>> import gpuvoltex as gv
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gv.save_settings(gv.GLCM3D(levels=8), folder + "/study.yaml")
    ...     gv.load_settings(folder + "/study.yaml")
    GLCM3D(levels=8)
    """
    from gpuvoltex.descriptors.catalogue import DESCRIPTORS, side_by_side

    return side_by_side(recipes_in(Path(path).expanduser(), DESCRIPTORS))


def recipes_in(path: Path, kinds: dict[str, Any] = RECIPES) -> list[Any]:
    """A model gives its own descriptors. From other files they are made of these classes."""
    if found := _of_a_model(path):
        return found
    settings = settings_in(path)
    try:
        recipes = recipes_from(settings, kinds)
        for recipe in recipes:
            recipe.check()
    except (TypeError, ValueError) as error:
        raise ValueError(f"the settings in {path} cannot be used: {error}") from None
    return recipes


def settings_in(path: Path) -> Settings:
    """From a YAML file, a table of `extract`, the JSON file beside one, or a model."""
    if path.suffix.lower() in yaml_files.SUFFIXES or (
        path.suffix.lower() == ".json" and not record_in(path)
    ):
        return yaml_files.read(path)
    if found := _of_a_model(path):
        return settings_of(found)
    path.stat()  # A missing file is reported as such.
    if provenance := provenance_of(path):
        return deciding(provenance)
    from gpuvoltex.learn import tables

    table = read_table(path)
    runs = [] if table is None else tables.from_frame(table, str(path)).extractions
    if len(runs) > 1:
        raise ValueError(f"{path} is merged from several tables; give one of those")
    if not (runs and runs[0].settings):
        raise ValueError(f"{path} holds no settings; give a .yaml file, a table or a model")
    return runs[0].settings


def _of_a_model(path: Path) -> list[Any]:
    """The model's descriptors, or an empty list if the file is no model."""
    if path.suffix.lower() in (*yaml_files.SUFFIXES, ".csv", ".parquet", ".json"):
        return []  # Without importing scikit-learn.
    from gpuvoltex.learn.lookups import descriptors_in
    from gpuvoltex.learn.model_files import is_model, load
    from gpuvoltex.learn.segmentation import Segmenter, patch_model

    if not is_model(path):
        return []
    if not (found := descriptors_in(patch_model(model := load(path)))):
        raise ValueError(f"{path} holds no descriptor, since it learned from a table alone")
    return with_patches(found, {"patch": model.patch} if isinstance(model, Segmenter) else {})
