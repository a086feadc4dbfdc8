"""Which features matter to a model, and to its target."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.lookups import Lookup, descriptors_in, with_descriptors


def features_of(model: Any, examples: Examples) -> Any:
    """A table of what this model, whose descriptors were looked up, is given; or else None."""
    lookups: list[Lookup] = []
    with_descriptors(model, lookups.append, Lookup)
    if descriptors_in(model):
        return None
    if lookups:
        parts = (pandas.DataFrame(own.rows, columns=own.get_feature_names_out()) for own in lookups)
        return pandas.concat(parts, axis=1)
    if hasattr(examples.samples, "columns"):
        return examples.samples
    if not (isinstance(examples.samples, np.ndarray) and examples.samples.ndim == 2):
        return None
    names = examples.feature_names or [f"x{n}" for n in range(examples.samples.shape[1])]
    return pandas.DataFrame(examples.samples, columns=list(names), copy=False)


def weights_of(fitted: Any, names: Sequence[str] | None) -> Any:
    """A linear model's weight for each feature, and of several classes the largest; else None."""
    fitted = getattr(fitted, "estimator_", fitted) if not hasattr(fitted, "coef_") else fitted
    with suppress(AttributeError):  # Other models have no weights, and some steps no names.
        if isinstance(fitted, Pipeline):
            names = fitted[:-1].get_feature_names_out(names) if len(fitted) > 1 else names
            return weights_of(fitted[-1], names)
        weights = np.atleast_2d(fitted.coef_)
        if names is not None and len(names) == weights.shape[1]:
            return dict(
                zip(
                    names,
                    weights[0] if len(weights) == 1 else abs(weights).max(axis=0),
                    strict=True,
                )
            )
    return None


def ranking(features: Any, labels: NDArray[Any], is_numeric: bool, weights: Any) -> Any:
    table = pandas.DataFrame({"explained": []})
    if features is not None:
        numbers = features.select_dtypes("number")
        numbers = numbers.loc[
            :, (numbers.max() > numbers.min()).to_numpy() & ~numbers.columns.duplicated()
        ]
        if is_numeric:
            explained = numbers.corrwith(pandas.Series(labels, numbers.index)) ** 2
        else:
            explained = (
                numbers.groupby(labels).transform("mean").where(numbers.notna()).var()
                / numbers.var()
            )
        table = explained.to_frame("explained").sort_values(
            "explained", ascending=False, kind="stable"
        )
    if weights is None:
        return table
    own = pandas.DataFrame({"weight": weights.mean(), "chosen": (weights != 0).mean()}).join(table)
    return own.sort_values("weight", key=abs, ascending=False, kind="stable")
