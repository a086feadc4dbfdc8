"""Learning from only the robust features, and from clinical columns beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas
from sklearn.base import BaseEstimator, TransformerMixin

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.labels import checked_column, number_in
from gpuvoltex.learn.examples import Examples

Coding = dict[str, list[str] | None]
"""For each clinical column its categories, or None if it holds numbers."""
_MOST_CATEGORIES = 20
_MISSING = "na", "n/a", "nan", "null", "?", "-"


class KeepFeatures(TransformerMixin, BaseEstimator):
    """Passes on the features in these places."""

    def __init__(self, places: Sequence[int]) -> None:
        self.places = places

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        return np.asarray(X)[:, list(self.places)]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.asarray(input_features, object)[list(self.places)]


def robust_among(names: Sequence[str], table: Any, least: float) -> list[int]:
    """The places of those whose ICC is at least this, at the low end of its interval."""
    if table is None or not {"feature", "low"} <= set(table.columns):
        raise ValueError("--robust takes a table that gpuvoltex robustness wrote")
    lows = dict(zip(table["feature"], map(number_in, table["low"]), strict=True))
    if unknown := [name for name in names if name not in lows]:
        raise ValueError(
            f"the table of ICCs lacks {listed(unknown, 3)}; make it with the same settings"
        )
    places = [n for n, name in enumerate(names) if (lows[name] or 0) >= least]
    if not places:
        raise ValueError(
            f"no feature has an ICC whose interval lies above {least}; lower --min-icc, or measure"
            " it on more regions"
        )
    return places


def coding_of(examples: Examples, wanted: Sequence[str], target: Any) -> Coding:
    coding: Coding = {}
    for name in map(examples.column, wanted):
        if isinstance(target, str) and name == examples.column(target):
            raise ValueError(f'"{name}" is the target, so it cannot be a clinical column too')
        cells = _cells(examples, name)
        are_numbers = np.mean([number_in(cell) is not None for cell in cells]) > 0.5
        coding[name] = categories = (
            None if are_numbers else sorted({cell.casefold() for cell in cells})
        )
        if len(set(cells)) < 2 or len(categories or "ab") < 2:
            raise ValueError(f'"{name}" is the same for every sample, so it tells nothing')
        if categories and len(categories) > _MOST_CATEGORIES:
            raise ValueError(
                f'"{name}" has {len(categories):,} different words, and a clinical column may have'
                f" {_MOST_CATEGORIES}"
            )
    return coding


def clinical_columns(examples: Examples, coding: Mapping[str, Sequence[str] | None]) -> Any:
    """Numbers stay. Each category but the first gets a column of 0 and 1, such as "sex=m"."""
    columns: dict[str, Any] = {}
    for name, categories in coding.items():
        cells = _cells(examples, examples.column(name))
        values = [cell.casefold() if categories else number_in(cell) for cell in cells]
        for sample, cell, value in zip(examples.names, cells, values, strict=True):
            if value not in categories if categories else value is None:
                known = f"none of {listed(categories)}" if categories else "no number"
                raise ValueError(f'the "{name}" of {sample} is {cell!r}, which is {known}')
        if categories:
            columns |= {
                f"{name}={own}": [value == own for value in values] for own in categories[1:]
            }
        else:
            columns[name] = values
    return pandas.DataFrame(columns, dtype=float)


def coded_names(coding: Mapping[str, Sequence[str] | None]) -> list[str]:
    own = (
        [f"{name}={one}" for one in kinds[1:]] if kinds else [name]
        for name, kinds in coding.items()
    )
    return [name for names in own for name in names]


def with_clinical(examples: Examples, coding: Mapping[str, Sequence[str] | None]) -> Examples:
    samples = pandas.concat([examples.samples, clinical_columns(examples, coding)], axis=1)
    added = f"These clinical columns were used too: {', '.join(coding)}."
    return replace(examples, samples=samples, selection=(*examples.selection, added))


def _cells(examples: Examples, name: str) -> list[str]:
    cells = [
        "" if str(cell).strip().casefold() in _MISSING else cell for cell in examples.columns[name]
    ]
    return [
        str(cell).strip() for cell in checked_column(cells, len(cells), f'"{name}"', examples.names)
    ]
