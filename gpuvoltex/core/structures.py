"""Named regions, which may overlap, and choosing among them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuvoltex.core.boxes import Box, bounding_box
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.checks import one_or_more, whole_number
from gpuvoltex.core.slabs import relative

_MOST_NAMES_SHOWN = 200


@dataclass(frozen=True, eq=False)
class Structure:
    number: int
    name: str
    box: Box | None = None
    """The least box of the scan around it; None if it has no voxel."""
    mask: Any = None
    """Within that box."""
    refusal: str | None = None
    """Why it cannot be placed with certainty, if so."""
    caution: str | None = None

    @classmethod
    def at(
        cls,
        number: int,
        name: str,
        corner: Sequence[int],
        mask: NDArray[Any],
        caution: str | None = None,
    ) -> "Structure":
        """From a mask that starts at this voxel of the scan."""
        if (own := bounding_box(mask)) is None:
            return cls(number, name)
        box = tuple(
            slice(s.start + by, s.stop + by) for s, by in zip(own, map(int, corner), strict=True)
        )
        return cls(number, name, box, mask[own] != 0, caution=caution)

    def mask_in(self, box: Box) -> NDArray[np.bool_]:
        """In a box that holds its own."""
        mask = np.zeros([span.stop - span.start for span in box], bool)
        if self.box:
            mask[*map(relative, self.box, box)] = self.mask
        return mask


def wanted_in(mask_label: Any) -> list[int | str]:
    given = [] if mask_label is None else one_or_more("mask_label", mask_label)
    return [n if isinstance(n, str) else whole_number("mask_label", n, -(2**63)) for n in given]


def merges(wanted: Sequence[int | str]) -> bool:
    """Several numbers make one region, while each name that matches makes its own."""
    return len(wanted) > 1 and not any(isinstance(one, str) for one in wanted)


def numbers_chosen(names: Mapping[int, str], wanted: Sequence[int | str]) -> list[int]:
    """Those of the structures that are wanted by number, name or pattern; all, if none is."""
    found = [number for one in wanted for number in _matches(names, one)]
    return list(dict.fromkeys(found if wanted else names))


def _matches(names: Mapping[int, str], wanted: int | str) -> list[int]:
    """Text is first taken as one name, since names may hold commas, brackets or stars."""
    if not isinstance(wanted, str):
        found = [wanted] if wanted in names else _named(names, str(wanted))
    elif not (found := _named(names, wanted.strip())):
        parts = [part.strip() for part in re.split("[,;]", wanted) if part.strip()]
        if len(parts) > 1 or (parts and parts[0].isdecimal()):
            return numbers_chosen(
                names, [int(part) if part.isdecimal() else part for part in parts]
            )
    if not found:
        present = listed([f'{n} "{name}"' for n, name in names.items()], _MOST_NAMES_SHOWN)
        raise ValueError(
            f"the mask has no structure {wanted!r}; its structures are: {present or 'none'}"
        )
    return found


def _named(names: Mapping[int, str], text: str) -> list[int]:
    folded, text = {n: name.strip().casefold() for n, name in names.items()}, text.casefold()
    pattern = text.replace("[", "[[]")
    return [n for n in names if folded[n] == text] or [
        n for n in names if fnmatchcase(folded[n], pattern)
    ]


def merged(structures: Sequence[Structure]) -> Structure:
    """As one, which goes by the first one's number."""
    number, name = structures[0].number, " + ".join(one.name for one in structures)
    if refusal := next(filter(None, (one.refusal for one in structures)), None):
        return Structure(number, name, refusal=refusal)
    if not (boxes := [one.box for one in structures if one.box]):
        return Structure(number, name)
    box = tuple(
        slice(min(s.start for s in spans), max(s.stop for s in spans))
        for spans in zip(*boxes, strict=True)
    )
    mask = np.logical_or.reduce([one.mask_in(box) for one in structures])
    caution = next(filter(None, (one.caution for one in structures)), None)
    return Structure(number, name, box, mask, caution=caution)


def as_mask(structures: Sequence[Structure], shape: Sequence[int]) -> NDArray[Any]:
    """A read-only array of their numbers or, if some overlap, the bool mask of them all."""
    numbers = [1, *(one.number for one in structures)]
    dtype = np.result_type(*map(np.min_scalar_type, (min(numbers), max(numbers))))
    mask, overlaps = np.zeros(shape, dtype), False  # Its untouched pages take no memory.
    for one in structures:
        if one.box:
            overlaps = overlaps or bool(mask[one.box][one.mask].any())
            mask[one.box][one.mask] = one.number
    mask = mask != 0 if overlaps else mask
    mask.flags.writeable = False
    return mask
