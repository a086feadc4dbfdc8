"""Giving a model rows that are already computed, in place of its descriptors."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import FeatureUnion, Pipeline

from gpuvoltex.core.arrays import to_host
from gpuvoltex.descriptors.base import Descriptor
from gpuvoltex.learn.features import Floats, require_finite
from gpuvoltex.learn.novelty import OpenSetClassifier


class Lookup(TransformerMixin, BaseEstimator):
    """Finds each sample's row by the sample's identity, so any subset of them will do."""

    def __init__(self, items: Sequence[Any], rows: Floats, descriptor: Any) -> None:
        self.items, self.rows, self.descriptor = items, rows, descriptor
        self._places = {id(item): place for place, item in enumerate(items)}

    def __sklearn_clone__(self) -> Self:
        """It shares the rows. It is not `self`, since a pipeline marks its steps as it fits."""
        return copy.copy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Floats:
        return self.rows[[self._places[id(item)] for item in X]]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self.descriptor.get_feature_names_out()


def with_descriptors(model: Any, change: Callable[[Any], Any], kind: type = Descriptor) -> Any:
    """A shallow copy of the model, with `change` of each descriptor that its input goes to."""
    if isinstance(model, kind):
        return change(model)
    changed = copy.copy(model)
    if isinstance(model, Pipeline):
        name, first = model.steps[0]
        changed.steps = [(name, with_descriptors(first, change, kind)), *model.steps[1:]]
    elif isinstance(model, FeatureUnion):
        changed.transformer_list = [
            (n, with_descriptors(part, change, kind)) for n, part in model.transformer_list
        ]
    elif isinstance(model, OpenSetClassifier):
        name = "estimator_" if hasattr(model, "estimator_") else "estimator"
        setattr(changed, name, with_descriptors(getattr(model, name), change, kind))
    else:
        return model
    return changed


def descriptors_in(model: Any) -> list[Descriptor]:
    found: list[Descriptor] = []
    with_descriptors(model, found.append)
    return found


def with_rows(model: Any, items: Sequence[Any], tables: Iterable[Floats | None]) -> Any:
    """The model, with these items' rows in the place of each descriptor that has a table."""
    remaining = iter(tables)

    def looked_up(descriptor: Descriptor) -> Any:
        rows = next(remaining)
        return descriptor if rows is None else Lookup(items, rows, descriptor)

    return with_descriptors(model, looked_up)


def restored(fitted: Any) -> Any:
    """A model that was fitted on rows, with its descriptors back in their places."""
    model = with_descriptors(fitted, lambda lookup: lookup.descriptor, Lookup)
    model = with_descriptors(model, lambda descriptor: descriptor.unsettled())
    if isinstance(model, OpenSetClassifier):
        model.estimator = clone(model.estimator_)
    return model


def computed_once(model: Any, items: list[Any]) -> Any:
    """The model, with what learns nothing already applied, and one voxel size for all splits."""

    def rows_of(descriptor: Descriptor) -> Floats:
        rows = np.asarray(to_host(descriptor.transform(items)), np.float64)
        require_finite(rows)
        return rows

    model = with_descriptors(model, lambda descriptor: descriptor.settled(items))
    return with_rows(
        model, items, (None if d.learns else rows_of(d) for d in descriptors_in(model))
    )
