"""Checks of settings. Each returns the value in the one form that the rest of the code takes."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least or (most is not None and number > most):
        allowed = f"at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be {allowed}, not {number:,}")
    return number


def real_number(name: str, value: Any, *, zero: bool = False) -> float:
    """A finite number above zero, or also zero itself."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not zero):
        raise ValueError(
            f"{name} must be finite and {'0 or more' if zero else 'above 0'}, not {value}"
        )
    return number


def one_or_more(name: str, value: Any) -> tuple[Any, ...]:
    """Distinct items; a single one needs no brackets."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    # A set has another order in each process.
    items = (
        tuple(sorted(value) if isinstance(value, set | frozenset) else value)
        if several
        else (value,)
    )
    if not items or len(set(items)) < len(items):
        raise ValueError(f"{name} must hold at least one value and none twice, not {value!r}")
    return items


def whole_numbers(name: str, value: Any, least: int = 1) -> tuple[int, ...]:
    return tuple(whole_number(f"each of {name}", item, least) for item in one_or_more(name, value))


def per_axis(name: str, value: Any, what: str) -> list[Any]:
    """Along z, y and x, from one value for all three or from one for each."""
    values = [value] * 3 if np.ndim(value) == 0 else list(value)
    if len(values) != 3:
        raise ValueError(f"{name} must be one {what} or (z, y, x), not {value!r}")
    return values


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def choices(name: str, value: Any, options: Collection[str]) -> tuple[str, ...]:
    return tuple(choice(f"each of {name}", item, options) for item in one_or_more(name, value))


def interval(
    name: str, value: Any, within: tuple[float, float] = (-1e300, 1e300)
) -> tuple[float, float]:
    if np.shape(value) != (2,) or not all(isinstance(end, Real) for end in value):
        raise TypeError(f"{name} must be a pair of numbers (low, high), not {value!r}")
    low, high = float(value[0]), float(value[1])
    if not within[0] <= low < high <= within[1]:
        raise ValueError(
            f"{name} must be (low, high) with {within[0]:g} <= low < high <= {within[1]:g},"
            f" not {value!r}"
        )
    return low, high


def refuse_unknown(names: Iterable[Any], known: Collection[str], what: str) -> None:
    by_spelling = {name.lower(): name for name in known}
    for name in map(str, names):
        if name not in known:
            (nearest,) = get_close_matches(name.lower().replace("-", "_"), by_spelling, 1, cutoff=0)
            raise ValueError(f'"{name}" is no {what}; the nearest is "{by_spelling[nearest]}"')
