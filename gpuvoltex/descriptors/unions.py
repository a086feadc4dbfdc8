"""Several descriptors side by side, as one table has them."""

from collections.abc import Sequence
from typing import Any

from gpuvoltex.core.cautions import numbered
from gpuvoltex.core.checks import choice
from gpuvoltex.core.keywords import words_in
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.recipes import RECIPES, name_of


def recipes_of(descriptors: Any) -> list[Recipe]:
    """From a descriptor, names with commas, a `FeatureUnion`, or a list of any of these."""
    if isinstance(descriptors, Recipe):
        return [descriptors]
    if isinstance(descriptors, str):
        names = words_in(descriptors) or [descriptors]
        return [RECIPES[choice("descriptor", name, RECIPES)]() for name in names]
    if hasattr(descriptors, "transformer_list") and not descriptors.transformer_weights:
        descriptors = [part for _, part in descriptors.transformer_list if part != "drop"]
    if not (isinstance(descriptors, list | tuple) and descriptors):
        raise TypeError(
            "expected a descriptor such as gpuvoltex.FusedTexture(), or a list of them, not"
            f" {descriptors!r}"
        )
    return [recipe for part in descriptors for recipe in recipes_of(part)]


def names_of(recipes: Sequence[Recipe]) -> list[str]:
    return numbered([name_of(recipe) for recipe in recipes])


def share_a_column(recipes: Sequence[Recipe]) -> bool:
    """Judged so that descriptors which have yet to learn their columns need not have them."""
    columns = [c for r in recipes for c in ([name_of(r)] if r.learns else r.columns(1))]
    return len(set(columns)) < len(columns)


def columns_of(recipes: Sequence[Recipe], depth: int) -> list[str]:
    """If two would be the same, all get their descriptor's name in front, as in a FeatureUnion."""
    prefixed = len(recipes) > 1 and share_a_column(recipes)
    return [
        f"{name}__{column}" if prefixed else column
        for name, recipe in zip(names_of(recipes), recipes, strict=True)
        for column in recipe.columns(depth)
    ]


def depth_for(recipes: Sequence[Recipe], count: int) -> int:
    """The number of slices at which they have this many columns, if that depends on it."""
    one, two = (len(columns_of(recipes, depth)) for depth in (1, 2))
    return max(1 + (count - one) // (two - one), 1) if two > one else 1


def have_columns(recipes: Sequence[Recipe], columns: Sequence[str]) -> bool:
    """Whether these are their columns, for volumes of some depth."""
    return columns_of(recipes, depth_for(recipes, len(columns))) == list(columns)
