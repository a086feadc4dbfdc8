"""The descriptors by the names that the command line and model files use."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import FeatureUnion

from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.learned import DominantLBP3D, TreeLBP3D
from gpuvoltex.descriptors.recipes import name_of
from gpuvoltex.descriptors.settings import recipes_from
from gpuvoltex.descriptors.transformers import (
    BM3DELBP3D,
    GLCM3D,
    IGLCM3D,
    LBP2D,
    FusedTexture,
    IBSITexture,
    PyRadiomics,
)
from gpuvoltex.descriptors.unions import names_of, share_a_column

DESCRIPTORS: dict[str, Any] = {
    name_of(kind()): kind
    for kind in (
        FusedTexture,
        GLCM3D,
        IGLCM3D,
        BM3DELBP3D,
        LBP2D,
        IBSITexture,
        PyRadiomics,
        TreeLBP3D,
        DominantLBP3D,
    )
}


def side_by_side(descriptors: Sequence[Any]) -> Any:
    """One transformer, with the columns that `extract` gives these descriptors."""
    if len(descriptors) == 1:
        return descriptors[0]
    named = list(zip(names_of(descriptors), descriptors, strict=True))
    return FeatureUnion(named, verbose_feature_names_out=share_a_column(descriptors))


def descriptors_from(settings: dict[str, Any]) -> list[Descriptor]:
    """Those that made a table; none, if one had learned something that the table does not hold."""
    kinds = [DESCRIPTORS.get(name) for name in settings["descriptor"].split(",")]
    if any(kind is None or kind.learns for kind in kinds):
        return []
    return recipes_from(settings, DESCRIPTORS)
