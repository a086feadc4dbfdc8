"""What is to be learned: class labels of any type, or numbers."""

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
        key = number_in(name) if number_in(name) is not None else " ".join(name.casefold().split())
        if (other := spellings.setdefault(key, name)) != name:
            raise ValueError(
                f"the classes {other!r} and {name!r} differ only in how they are written; spell"
                " each class one way"
            )
    if is_measurement(classes, count):
        raise ValueError(f"Unknown label type: continuous. {measurement(classes)}")
    return classes, numbers


def is_measurement(classes: NDArray[Any], count: int) -> bool:
    """Whether so many samples' distinct labels are more likely numbers than classes."""
    fractional = classes.dtype.kind == "f" and not np.all(
        np.isfinite(classes) & (classes == classes.round())
    )
    return fractional or (len(classes) > max(_FEW_CLASSES, count / 2) and are_numbers(classes))


def measured(y: Any, count: int, names: Sequence[str] | None = None) -> NDArray[np.float64]:
    """A finite number for each sample, and not all the same."""
    given = checked_column(y, count, "target", names).tolist()
    values = np.array([number_in(own) for own in given], float)
    for n in np.flatnonzero(~np.isfinite(values)).tolist():
        raise ValueError(
            f"the target of {names[n] if names else f'sample {n}'} is {given[n]!r}, which is no"
            " number"
        )
    if np.ptp(values) == 0:
        raise ValueError(
            f"the target is {values[0]:g} for every sample, so there is nothing to learn"
        )
    return values


def number_in(text: Any) -> float | None:
    try:
        return float(text.replace(",", ".") if isinstance(text, str) else text)
    except (TypeError, ValueError):
        return None


def are_numbers(classes: NDArray[Any]) -> bool:
    return all(number_in(name) is not None for name in classes.tolist())


def measurement(classes: NDArray[Any]) -> str:
    """What to say of labels that are more likely a measurement than classes."""
    return (
        f"The labels are {len(classes):,} different numbers, so the target looks like a numeric"
        " measurement, and a classifier needs classes; use a regressor (-c lasso), or cut it into"
        " a few, as with pandas.qcut"
    )
