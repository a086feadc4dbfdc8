"""Class labels, of any type."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host

_FEW_CLASSES = 5


def checked_column(
    given: Any, count: int, what: str, names: Sequence[str] | None = None
) -> NDArray[Any]:
    """One value for each sample, none of them missing."""
    import pandas

    if given is None:
        raise ValueError(f"each sample needs a {what}, and none was given")
    # As objects, or NumPy would turn a NaN among text into the class "nan".
    values = np.asarray(to_host(given), object)
    if values.shape != (count,):
        raise ValueError(
            f"there are {count} samples, but the {what}s have the shape {values.shape}"
        )
    for number, value in enumerate(values):
        if not value.strip() if isinstance(value, str) else pandas.isna(value):
            raise ValueError(f"{names[number] if names else f'sample {number}'} has no {what}")
    return np.array(values.tolist())


def encoded(
    y: Any, count: int, names: Sequence[str] | None = None
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes in order, and each sample's place among them."""
    classes, numbers = np.unique(checked_column(y, count, "label", names), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"learning needs two classes or more, but there is only one class, {classes.tolist()}"
        )
    spellings: dict[Any, str] = {}
    for name in classes.tolist() if classes.dtype.kind == "U" else ():
        key = (
            _number_in(name) if _number_in(name) is not None else " ".join(name.casefold().split())
        )
        if (other := spellings.setdefault(key, name)) != name:
            raise ValueError(
                f"the classes {other!r} and {name!r} differ only in how they are written; spell"
                " each class one way"
            )
    fractional = classes.dtype.kind == "f" and not np.all(
        np.isfinite(classes) & (classes == classes.round())
    )
    if fractional or (len(classes) > max(_FEW_CLASSES, count / 2) and are_numbers(classes)):
        raise ValueError(f"Unknown label type: continuous. {measurement(classes)}")
    return classes, numbers


def _number_in(text: Any) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def are_numbers(classes: NDArray[Any]) -> bool:
    return all(_number_in(name) is not None for name in classes.tolist())


def measurement(classes: NDArray[Any]) -> str:
    """What to say of labels that are more likely a measurement than classes."""
    return (
        f"The labels are {len(classes):,} different numbers, so the target looks like a numeric"
        " measurement, and a classifier needs classes; cut it into a few, as with pandas.qcut"
    )
