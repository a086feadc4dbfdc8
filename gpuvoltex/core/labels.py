"""Class labels, of any type."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.arrays import to_host


def checked_column(
    given: Any, count: int, what: str, names: Sequence[str] | None = None
) -> NDArray[Any]:
    """One value for each sample, none of them missing."""
    if given is None:
        raise ValueError(f"each sample needs a {what}, and none was given")
    # As objects, or NumPy would turn a NaN among text into the class "nan".
    values = np.asarray(to_host(given), object)
    if values.shape != (count,):
        raise ValueError(
            f"there are {count} samples, but the {what}s have the shape {values.shape}"
        )
    for number, value in enumerate(values):
        missing = (
            not value.strip()
            if isinstance(value, str)
            else str(value) in ("None", "nan", "<NA>", "NaT")
        )
        if missing:
            raise ValueError(f"{names[number] if names else f'sample {number}'} has no {what}")
    return np.array(values.tolist())


def encoded(
    y: Any, count: int, names: Sequence[str] | None = None
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes in order, and each sample's place among them."""
    classes, numbers = np.unique(checked_column(y, count, "label", names), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"learning needs two classes or more, but there is only {classes.tolist()}"
        )
    return classes, numbers
