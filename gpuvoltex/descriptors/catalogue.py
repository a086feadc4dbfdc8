"""The descriptors by the names that the command line and model files use."""

from typing import Any

from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.learned import DominantLBP3D, TreeLBP3D
from gpuvoltex.descriptors.recipes import name_of
from gpuvoltex.descriptors.settings import default_settings
from gpuvoltex.descriptors.transformers import (
    BM3DELBP3D,
    GLCM3D,
    IGLCM3D,
    LBP2D,
    FusedTexture,
    IBSITexture,
)

DESCRIPTORS: dict[str, Any] = {
    name_of(kind()): kind
    for kind in (
        FusedTexture,
        GLCM3D,
        IGLCM3D,
        BM3DELBP3D,
        LBP2D,
        IBSITexture,
        TreeLBP3D,
        DominantLBP3D,
    )
}


def descriptor_from(settings: dict[str, Any]) -> Descriptor | None:
    """The one that made a table, unless it had learned something that the table does not hold."""
    kind = DESCRIPTORS.get(settings["descriptor"])
    if kind is None or kind.learns:
        return None
    defaults = default_settings(settings["descriptor"])
    given = defaults.keys() & settings.keys()
    return kind(**{name: settings[name] for name in given if settings[name] != defaults[name]})
