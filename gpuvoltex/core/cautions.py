"""Cautions about samples, gathered so that a large cohort gives a few lines and not thousands."""

from collections import Counter, defaultdict
from collections.abc import Sequence


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{count:,} {noun}{ending}"


class Cautions:
    """A caution may end in a detail in brackets. Those that differ only there are of one kind."""

    def __init__(self) -> None:
        self._by_kind: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def add(self, sample: str, caution: str) -> None:
        self._by_kind[caution.partition(" (")[0]].setdefault(sample, caution)

    def messages(self) -> list[str]:
        """One for each kind, which names its samples."""
        return [
            f"{listed(list(found))}: {texts.pop() if len(texts) == 1 else kind}"
            for kind, found in self._by_kind.items()
            for texts in [set(found.values())]
        ]


def numbered(names: Sequence[str]) -> list[str]:
    """A name that comes again gets its count: glcm, glcm_2."""
    seen = Counter[str]()
    found = []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return found
