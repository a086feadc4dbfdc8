"""What there is to learn from: samples with their labels and groups."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import is_regressor

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.labels import checked_column, encoded, measured
from gpuvoltex.descriptors.inputs import Unread, headers_of
from gpuvoltex.learn import blocks, grouping
from gpuvoltex.learn.grouping import Grouping
from gpuvoltex.learn.splits import fit_in_groups


def path_column(items: Sequence[Any]) -> dict[str, list[str]]:
    return {"path": [os.fspath(i) if isinstance(i, str | os.PathLike) else "" for i in items]}


@dataclass(frozen=True)
class Examples:
    samples: Any
    names: Sequence[str]
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """All that is known of each sample but its features."""
    labels: Any = None
    grouping: Grouping = field(default=Grouping(None))
    patient_ids: Sequence[str | None] = ()
    """From the scans' headers."""
    places: Any = None
    """Of samples that are patches, as `blocks` takes them."""
    are_patches: bool = False
    """Whether the samples are patches, or scans to take patches from."""
    settings: Sequence[Mapping[str, Any]] = ()
    """Of each descriptor that made the samples, if they are features and that is known."""
    feature_names: Sequence[str] = ()
    """Of samples that are a bare array."""
    selection: Sequence[str] = ()
    """Sentences that say which features were dropped, and which columns were added."""

    @classmethod
    def of_scans(cls, items: list[Any], columns: Mapping[str, Sequence[Any]]) -> "Examples":
        headers = headers_of(items)
        names = [
            item.name if isinstance(item, Unread) else f"sample {n}" for n, item in enumerate(items)
        ]
        uids = [found[1].series.uid if found and found[1].series else "" for found in headers]
        columns = {"series_uid": uids, **columns} if any(uids) else columns
        return cls(
            items, names, columns, patient_ids=[found and found[1].patient_id for found in headers]
        )

    def labelled(self, target: Any, group: Any) -> "Examples":
        """Each may be a column's name. With no `group`, whatever tells the patient is used."""
        others = dict(self.columns)
        named = isinstance(target, str) or (
            target is None and bool(others.keys() - {"path", "series_uid"})
        )
        labels = others.pop(self.column(target or "label")) if named else target
        labels = checked_column(labels, len(self.names), "label", self.names)
        return replace(self, labels=labels, grouping=self.grouped(group, others, labels))

    def grouped(self, group: Any, columns: Mapping[str, Sequence[Any]], labels: Any) -> Grouping:
        if group is None:
            return grouping.found_in(
                columns, labels, self.names, self.patient_ids, self.are_patches
            )
        if isinstance(group, str) and group == grouping.NO_GROUPS and group not in self.columns:
            return Grouping(None)
        title = "those given"
        if isinstance(group, str):
            title, group = f'"{self.column(group)}"', self.columns[self.column(group)]
        return Grouping(checked_column(group, len(self.names), "group", self.names), (title,))

    def column(self, wanted: str) -> str:
        """A merge has each column of both its tables twice, as `label_x` and `label_y`."""
        by_key = {name.casefold(): name for name in self.columns}
        if found := by_key.get(wanted.casefold()):
            return found
        twins = [by_key.get(f"{wanted.casefold()}_{side}") for side in "xy"]
        if twins[0] and twins[1] and list(self.columns[twins[0]]) == list(self.columns[twins[1]]):
            return twins[0]
        if wanted in getattr(self.samples, "columns", ()):
            raise ValueError(
                f'"{wanted}" is among the features, so it cannot be the target or the group'
            )
        raise ValueError(
            f'there is no column "{wanted}"; there are {listed(list(self.columns), 12)}'
        )

    def numbers(self) -> Any:
        """The labels, as a numeric target."""
        if self.are_patches:
            raise ValueError("patches are learned as classes, and not as a numeric target")
        return measured(self.labels, len(self.names), self.names)

    def fit(self, model: Any) -> Any:
        """Fit the model on all the samples, with their groups kept apart in any split inside it."""
        groups = self.grouping.groups
        if is_regressor(model):
            return fit_in_groups(model, self.samples, self.numbers(), groups)
        classes, labels = encoded(self.labels, len(self.names), self.names)
        if self.places is not None:
            groups, _ = blocks.groups_of(self.places, labels, groups)
        return fit_in_groups(model, self.samples, classes[labels], groups)
