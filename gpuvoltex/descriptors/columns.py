"""Recognising our features among a table's columns, also after a merge has added to their names."""

import re
from functools import cache

from gpuvoltex.descriptors.recipes import ElbpRecipe, FusedRecipe, IbsiRecipe, LbpRecipe
from gpuvoltex.features.ibsi.discretised import AGGREGATIONS
from gpuvoltex.features.ibsi.family import DIMENSIONS
from gpuvoltex.features.pyradiomics.names import CLASSES

_LEARNED = "tree_leaf0", "tree_r1_leaf0", "dominant_0", "dominant_r1_0"


def _words(name: str) -> tuple[str, ...]:
    """With every number as 0, since distances, radii and slices are settings."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"\d+", "0", name)))


@cache
def _known() -> frozenset[tuple[str, ...]]:
    recipes = (
        FusedRecipe(),
        ElbpRecipe(joint=True),
        LbpRecipe(),
        *(
            IbsiRecipe(families="all", aggregations=AGGREGATIONS, dimensions=own)
            for own in DIMENSIONS
        ),
    )
    of_pyradiomics = (f"{own}_{name}" for own, names in CLASSES.items() for name in names)
    return frozenset(
        map(_words, [*_LEARNED, *of_pyradiomics, *(name for r in recipes for name in r.columns(1))])
    )


def is_feature(column: str) -> bool:
    words = _words(column)
    spans = ((start, stop) for stop in range(len(words) + 1) for start in range(stop))
    return any(words[start:stop] in _known() for start, stop in spans)
