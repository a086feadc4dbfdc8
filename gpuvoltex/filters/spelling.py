"""Filters from text such as "original,log:2,wavelet:coif1:level=2"."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gpuvoltex import filters
from gpuvoltex.core.cautions import numbered
from gpuvoltex.core.checks import choice
from gpuvoltex.core.keywords import words_in
from gpuvoltex.filters.base import Filter

_KINDS = {name.lower(): getattr(filters, name) for name in filters.__all__ if name != "Filter"}


def filters_in(given: Any) -> tuple[Filter, ...]:
    """From a filter, text, or a sequence of either."""
    if isinstance(given, Filter):
        return (given,)
    if isinstance(given, str):
        found = tuple(map(_parsed, words_in(given)))
    elif isinstance(given, list | tuple):
        found = tuple(one for part in given for one in filters_in(part))
    else:
        raise TypeError(f"a filter is such as gpuvoltex.filters.LoG(2) or 'log:2', not {given!r}")
    if not found or len(set(found)) < len(found):
        raise ValueError(f"filters must hold at least one filter and none twice, not {given!r}")
    return found


def _parsed(text: str) -> Filter:
    name, *parts = text.split(":")
    kind = _KINDS[choice("a filter", name.lower(), _KINDS)]
    pairs = [part.rpartition("=")[::2] for part in parts]
    named = {key.replace("-", "_"): _value(value) for key, value in pairs if key}
    try:
        return kind(*(_value(value) for key, value in pairs if not key), **named)
    except TypeError as error:
        raise ValueError(f'the filter "{text}" is not understood: {error}') from None


def _value(text: str) -> Any:
    if "+" in text and not text.partition("+")[0].lower().endswith("e"):
        return tuple(map(_value, text.split("+")))
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def names_of(chosen: Sequence[Filter]) -> list[list[str]]:
    """Each one's names. A name that comes again, as with another boundary, gets its count."""
    names = iter(numbered([name for own in chosen for name in own.names]))
    return [[next(names) for _ in own.names] for own in chosen]


def prefix_of(image: str) -> str:
    """What the names of an image's maps begin with."""
    return "" if image == "original" else f"{image}_"


def names_a_filtered_image(text: str) -> bool:
    return text.partition("_")[0] in _KINDS and "_" in text
