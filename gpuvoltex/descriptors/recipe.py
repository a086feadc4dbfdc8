"""The settings that every descriptor has, and the plan that they make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gpuvoltex.backends.selection import BackendChoice
from gpuvoltex.core.checks import (
    one_or_more,
)
from gpuvoltex.core.constants import WHOLE_SCAN
from gpuvoltex.engine.plan import Plan
from gpuvoltex.engine.stages import Stage
from gpuvoltex.features.family import Family
from gpuvoltex.features.grey_scale import GreyScale
from gpuvoltex.filters.base import Filter, Original
from gpuvoltex.filters.source import Frame
from gpuvoltex.filters.spelling import filters_in, names_of
from gpuvoltex.regions.grids import CUBIC, Resampling
from gpuvoltex.regions.normalisation import Normalisation
from gpuvoltex.regions.preprocessing import Preprocessing
from gpuvoltex.regions.resegmentation import Resegmentation
from gpuvoltex.regions.rings import Ring

_WHERE_ONLY = "backend", "output", "max_memory"


def _whole_if_it_is(value: Any) -> Any:
    return (
        int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        else value
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Recipe:
    value_range: tuple[float, float] | None = None
    percentiles: tuple[float, float] | None = None
    resample: float | Sequence[float | None] | str | None = "auto"
    interpolation: str = "linear"
    round_values: bool = False
    resegment: tuple[float | None, float | None] | None = None
    outliers: float | None = None
    normalize: str | None = None
    ring: tuple[float, float] | None = None
    filters: Filter | str | Sequence[Filter | str] | None = None
    convert: bool = True
    backend: str = "auto"
    output: str = "numpy"
    max_memory: int | str | None = None

    learns = False

    def parts(self) -> list[Family]:
        """In the order of their columns. Checks the settings."""
        raise NotImplementedError

    def chosen_filters(self) -> tuple[Filter, ...]:
        chosen = (Original(),) if self.filters is None else filters_in(self.filters)
        return tuple(own._in_slices() for own in chosen) if self.works_in_slices() else chosen

    def image_count(self) -> int:
        return sum(len(own.names) for own in self.chosen_filters())

    def stages(self, families: list[Family] | None = None) -> list[Stage]:
        """The families on each image, with shape only once. `families` stand in for its own."""
        families = self.parts() if families is None else families
        if self.filters is None:
            return [Stage(families)]
        chosen = self.chosen_filters()
        for_filtered = list(filter(None, (family.for_filtered_images() for family in families)))
        stages = [
            Stage(families) if isinstance(own, Original) else Stage(for_filtered, own, names)
            for own, names in zip(chosen, names_of(chosen), strict=True)
            if isinstance(own, Original) or for_filtered or not families
        ]
        shapes = list(filter(None, (family.of_shape() for family in families)))
        return (
            [Stage(shapes), *stages] if shapes and all(stage.filter for stage in stages) else stages
        )

    def columns(self, depth: int) -> list[str]:
        return [name for stage in self.stages() for name in stage.columns(depth)]

    def check(self) -> None:
        """Refuse a wrong setting, without choosing a backend."""
        self.preprocessing()
        GreyScale.checked(self.value_range, self.percentiles)
        self.stages()

    def check_for_tables(self) -> None:
        self.parts()

    def check_for_patches(self) -> None:
        if (steps := self.preprocessing()).ring or steps.conventions:
            raise ValueError("patches cannot be taken with a ring, or with pyradiomics' parameters")
        for own in self.chosen_filters():
            if WHOLE_SCAN in own._margin(Frame((math.inf,) * 3, 0)):
                raise ValueError(
                    f"patches cannot be taken with {own!r}, which reads the whole scan for each"
                )

    def clips_strays(self) -> bool:
        """Whether its default grey scale leaves out strays."""
        return True

    def works_in_slices(self) -> bool:
        """Whether it never looks from one slice to the next, and so follows the acquired ones."""
        return False

    def first_axis(self) -> int | None:
        """As `Reach` has it."""
        return None if self.works_in_slices() else 0

    def finds_voxel_size(self) -> bool:
        """Whether fitting decides the size that scans are brought to."""
        return isinstance(self.resample, str)

    def remembered_voxel_size(self) -> tuple[float | None, ...] | None:
        """The size that fitting found, if scans are to be brought to it."""
        return getattr(self, "voxel_size_", None) if self.finds_voxel_size() else None

    def resampled_to(self) -> Any:
        return self.resample

    def preprocessing(self) -> Preprocessing:
        sizes = self.remembered_voxel_size()
        asked = Resampling.checked(self.resampled_to(), self.interpolation)
        return Preprocessing(
            Resampling(tuple(sizes), CUBIC, to_a_model=True) if sizes else asked,
            bool(self.round_values),
            Resegmentation.checked(self.resegment, self.outliers),
            getattr(self, "masked_", False),
            bool(self.convert),
            Normalisation.checked(self.normalize),
            Ring.checked(self.ring),
        )

    def plan(self, families: list[Family] | None = None) -> Plan:
        """Check the settings and choose the backend. `families` stand in for its own."""
        plan = Plan(
            self.preprocessing(),
            GreyScale.checked(self.value_range, self.percentiles, self.clips_strays()),
            self.stages(families),
            BackendChoice(self.backend, self.max_memory),
            self.first_axis(),
        )
        plan.backends.on(None)  # One that cannot run is refused before any work.
        return plan

    def settings(self) -> dict[str, Any]:
        """All that decides the values, as JSON holds it."""
        names = sorted(setting.name for setting in fields(self) if setting.name not in _WHERE_ONLY)
        return {name: self.plain(name, getattr(self, name)) for name in names}

    def plain(self, name: str, value: Any) -> Any:
        """A setting in one spelling: several items as a list, and an open end as None."""
        if name == "filters" and value is not None:
            return list(map(str, filters_in(value)))
        if isinstance(getattr(type(self), name, None), tuple):
            value = one_or_more(name, value)
        if name == "resegment" and value is not None:
            value = [None if end in (np.inf, -np.inf) else end for end in value]
        plain = np.asarray(value).tolist()
        return (
            list(map(_whole_if_it_is, plain)) if isinstance(plain, list) else _whole_if_it_is(plain)
        )

    def shared(self) -> dict[str, Any]:
        """The keywords that every recipe has."""
        return {setting.name: getattr(self, setting.name) for setting in fields(Recipe)}

    def fixed_depth(self) -> int | None:
        """The number of slices that the columns are for, if it matters and is already known."""
        return None
