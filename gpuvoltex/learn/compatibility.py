"""Whether a table's features mean what a model's did. Their columns' names cannot tell."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import TextureWarning
from gpuvoltex.descriptors import settings as stored_settings
from gpuvoltex.descriptors.columns import is_feature
from gpuvoltex.learn.tables import Extraction, FeatureTable
from gpuvoltex.regions import spacing

_MISMATCH = "the table's features do not match the model"
_FAR, _MOST_FAR_SHARE = 4, 0.25
"""Features of other settings lie many deviations from the training set's, in many columns."""

Origin = dict[str, Any]
"""How a model's features were made, in the plain values that a model file holds."""


def origin_of_table(table: FeatureTable, as_they_are: bool) -> Origin:
    """`as_they_are` waives the voxel size."""
    extractions = [
        {
            "settings": extraction.settings,
            "voxel_size": None if as_they_are else extraction.voxel_size(),
            "masked": bool(extraction.masked and all(extraction.masked)),
        }
        for extraction in table.extractions
    ]
    return {"extractions": extractions, "rescaled": table.rescaled}


def origin_of_descriptors(descriptors: Sequence[Any]) -> Origin:
    sizes = (descriptor.remembered_voxel_size() for descriptor in descriptors)
    extraction = {
        "settings": stored_settings.settings_of(descriptors),
        "voxel_size": next(filter(None, sizes), None),
        "masked": any(getattr(descriptor, "masked_", False) for descriptor in descriptors),
    }
    return {"extractions": [extraction], "rescaled": False}


def check_table(table: FeatureTable, origin: Origin | None, classifier: Any) -> None:
    """Refuse a table that was made otherwise than the model's features were."""
    if origin and origin["rescaled"] != table.rescaled:
        ours, theirs = ("were", "were not") if table.rescaled else ("were not", "were")
        raise ValueError(
            f"{_MISMATCH}: its values {ours} rescaled after extract, and the model's {theirs}"
        )
    if origin and len(origin["extractions"]) != len(table.extractions):
        raise ValueError(f"{_MISMATCH}: they are merged from another number of tables")
    expected = origin["extractions"] if origin else []
    for wanted, extraction in zip(expected, table.extractions, strict=False):
        _check_settings(extraction, wanted["settings"])
        _check_scans(extraction, wanted["voxel_size"], wanted["masked"])
    if not (expected and all(wanted["settings"] for wanted in expected)):
        _check_values(table.examples.samples, classifier)


def _check_settings(extraction: Extraction, wanted: dict[str, Any] | None) -> None:
    if wanted and not extraction.settings:
        raise ValueError(
            f"{_MISMATCH} for certain, since it has lost its settings; name the table that it came"
            " from with --settings"
        )
    if extraction.settings and not wanted:
        raise ValueError(
            f"{_MISMATCH} for certain, since the model's table had lost its settings; train again,"
            " and name the table that it came from with --settings"
        )
    made, own = (stored_settings.in_effect(s or {}) for s in (extraction.settings, wanted))
    if wanted and extraction.settings and extraction.may_be_dicom:
        made["convert"], own["convert"] = map(
            stored_settings.converts, (extraction.settings, wanted)
        )
    if name := stored_settings.difference(own, made):
        raise ValueError(
            f"{_MISMATCH}: its {name} is {made.get(name)}, and the model's is {own.get(name)};"
            " extract --model makes a table that does"
        )


def _check_scans(extraction: Extraction, sizes: Any, masked: bool) -> None:
    if sizes and (
        others := [
            s.name for s in extraction.scans if s.spacing and not spacing.fits(s.spacing, sizes)
        ]
    ):
        raise ValueError(
            f"{_MISMATCH}: the voxels of {listed(others, 3)} are not of its"
            f" {spacing.spelled(sizes)} mm; give it the scans, or make the table with extract"
            " --model"
        )
    if masked and extraction.masked and not all(extraction.masked):
        raise ValueError(
            f"{_MISMATCH}: it has rows with no mask, and the model learned from masked regions only"
        )


def _check_values(samples: Any, classifier: Any) -> None:
    """For features of ours whose settings are lost, all that is left to compare is their values."""
    names = list(classifier.feature_names_in_)
    ours = [n for n, name in enumerate(names) if is_feature(name) and name in samples]
    if not ours or not hasattr(classifier, "scale_"):
        return
    mean, spread = classifier.scale_[:, ours]
    far = abs(samples[[names[n] for n in ours]].median().to_numpy() - mean) > _FAR * spread
    if np.mean(far) > _MOST_FAR_SHARE:
        raise ValueError(
            f"{_MISMATCH}: their values lie far from its own, as with other settings; to rule that"
            " out, train and predict with --settings"
        )
    caution = (
        "the model's settings are not known, so it cannot be checked that the table has the same"
    )
    warnings.warn(caution, TextureWarning, stacklevel=3)
