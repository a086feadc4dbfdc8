"""Model files: a zip of one JSON description and plain NumPy arrays. Loading runs no code."""

import json
import math
import os
import re
import zipfile
from collections.abc import KeysView
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

import gpuvoltex
from gpuvoltex.core.files import replaced
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.descriptors.catalogue import DESCRIPTORS
from gpuvoltex.descriptors.settings import FORMAT_VERSION, old_defaults
from gpuvoltex.filters.base import Filter
from gpuvoltex.filters.spelling import filters_in
from gpuvoltex.learn import foreign_steps
from gpuvoltex.learn.classifiers import Classifier
from gpuvoltex.learn.habitats import Habitats
from gpuvoltex.learn.novelty import OpenSetClassifier
from gpuvoltex.learn.regressors import Regressor
from gpuvoltex.learn.segmentation import Segmenter
from gpuvoltex.learn.selection import KeepFeatures

FORMAT = "gpuvoltex model"
_DESCRIPTION = "model.json"
_KINDS = {
    **DESCRIPTORS,
    "classifier": Classifier,
    "regressor": Regressor,
    "keep features": KeepFeatures,
    "habitats": Habitats,
    "open set": OpenSetClassifier,
    "segmenter": Segmenter,
    "pipeline": Pipeline,
    "union": FeatureUnion,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_SAVED = {Pipeline: ["steps"], FeatureUnion: ["transformer_list", "transformer_weights"]}
_OF_THIS_MACHINE = ("backend", "output", "max_memory", "engine")
_FITTED = re.compile(r"[a-z][a-z_]*_")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, whole or not at all.

    It may be made of gpuvoltex's estimators and of scikit-learn's, but for those that hold trees,
    which could not be loaded safely. The backend and the engine are not saved, so it loads on any
    machine.

    Parameters
    ----------
    model : a fitted estimator
        A descriptor alone will also do.
    path : path
        The file, which is replaced. Its usual ending is ``.gvx``.
    """
    arrays: list[Any] = []
    described = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": gpuvoltex.__version__,
    }
    described["model"] = _encoded(model, arrays)
    check_is_fitted(model)
    with replaced(Path(path).expanduser()) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(_DESCRIPTION, json.dumps(described, indent=1))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. A damaged or foreign file raises `ValueError`.

    Parameters
    ----------
    path : path
        A model file of this or an earlier release. No code in it is run.

    Returns
    -------
    estimator
        The fitted model, which chooses its backend on this machine.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it was packed by another program")
            described = json.loads(archive.read(_DESCRIPTION))
            if described["format"] != FORMAT or archive.testzip():
                raise ValueError("its name or a checksum is wrong")
            if described["format_version"] <= FORMAT_VERSION:
                return _decoded(described["model"], archive, described["format_version"])
        except Exception as error:  # Damage shows as any of a dozen kinds.
            raise ValueError(f"{path} is damaged, or is not a gpuvoltex model ({error})") from error
    raise ValueError(
        f"{path} was saved by gpuvoltex {described.get('version')}, in a newer format; upgrade"
        " to read it"
    )


def is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _DESCRIPTION in archive.namelist()


def _encoded(item: Any, arrays: list[Any]) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    if isinstance(item, float) and not math.isfinite(item):
        return {"float": str(item)}  # JSON has no infinity.
    if isinstance(item, set | frozenset | KeysView):
        item = tuple(item if isinstance(item, KeysView) else sorted(item))
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, np.ndarray):
        arrays.append(np.array(item.tolist()) if item.dtype == object else item)
        return {"array": len(arrays) - 1}
    if isinstance(item, list | tuple | range):
        return {
            "list" if isinstance(item, list) else "tuple": [_encoded(part, arrays) for part in item]
        }
    if isinstance(item, dict):
        return {"dict": {name: _encoded(part, arrays) for name, part in item.items()}}
    if isinstance(item, Filter):
        return {"filter": str(item)}
    if isinstance(item, np.random.RandomState):
        return None  # Only fitting needs it.
    if type(item) not in _NAMES and type(item).__module__.startswith("sklearn."):
        return {"skops": _encoded(foreign_steps.packed(item), arrays)}
    if type(item) not in _NAMES:
        raise TypeError(
            f"{type(item).__name__} cannot be saved: a model file holds only the estimators of"
            " gpuvoltex and of scikit-learn"
        )
    names = _SAVED.get(type(item)) or [
        name for name in item.get_params(deep=False) if name not in _OF_THIS_MACHINE
    ]
    fitted = [name for name in vars(item) if _FITTED.fullmatch(name) and type(item) not in _SAVED]
    return {
        "kind": _NAMES[type(item)],
        "settings": {name: _encoded(getattr(item, name), arrays) for name in names},
        "fitted": {name: _encoded(getattr(item, name), arrays) for name in fitted},
    }


def _decoded(item: Any, archive: zipfile.ZipFile, version: int) -> Any:
    def each(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: _decoded(part, archive, version) for name, part in parts.items()}

    match item:
        case {"array": int(number)}:
            with archive.open(f"{number}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        case {"skops": content}:
            return foreign_steps.unpacked(_decoded(content, archive, version))
        case {"filter": str(text)}:
            return filters_in(text)[0]
        case {"float": str(text)}:
            return float(text)
        case {"list": parts}:
            return [_decoded(part, archive, version) for part in parts]
        case {"tuple": parts}:
            return tuple(_decoded(part, archive, version) for part in parts)
        case {"dict": parts}:
            return each(parts)
        case {"kind": name, "settings": settings, "fitted": fitted}:
            kind = _KINDS[name]
            # A Pipeline's `memory` would have joblib read pickles from a folder that it names.
            if not set(settings) <= set(_SAVED.get(kind, settings)) or not all(
                map(_FITTED.fullmatch, fitted)
            ):
                raise ValueError(f"its {name} has parts that are never saved")
            model = kind(**each(settings))
            vars(model).update(each(fitted))
            if version == 1:
                _upgrade_from_format_1(model)
            return model
    return item


def _upgrade_from_format_1(model: Any) -> None:
    """Spell out what it did then, so that it gives the same answers."""
    if isinstance(model, Descriptor):
        changes = old_defaults({"descriptor": _NAMES[type(model)], **model.get_params()})
        model.set_params(**{n: tuple(v) if isinstance(v, list) else v for n, v in changes.items()})
    elif isinstance(model, Segmenter) and hasattr(model, "estimator_"):
        model.grey_scales_ = None
    elif "pulls" in getattr(model, "numbers_", ()):
        model.numbers_["dual_coef"] = model.numbers_.pop("pulls")
    elif hasattr(model, "subspace_"):
        model.subspace_.update(usual_square=np.array(np.inf), identical=np.array(np.inf))
