"""What there is to learn from: samples with their labels and groups, and tables that hold them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from gpuvoltex.batch.output import provenance_of
from gpuvoltex.batch.table import PATCH_COLUMNS, PROVENANCE_KEY, as_typed
from gpuvoltex.io import manifests
from gpuvoltex.texture.features import listed
from gpuvoltex.texture.ibsi.first_order import LEVEL_TAGS, VALUE_TAGS

_FEATURE = re.compile(
    r"(glcm|gmcm|aacm|eacm)_\w+_d\d+_(mean|std)|elbp_r\d+_\w+|lbp_z\d+_\d|(tree|dominant)_(r\d+_)?(leaf)?\d+"
    r"|(cm|rlm|szm|dzm|ngt|ngl)_\w+_3D\w*|" + "|".join(VALUE_TAGS + LEVEL_TAGS)
)
_GROUP_COLUMNS = ("subject", "group")
_STATUS = "extraction_status"


@dataclass(frozen=True)
class Examples:
    samples: Any
    labels: Any = None
    groups: Any = None
    names: Sequence[str] = ()
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """All that is known of each sample but its features."""
    provenance: dict[str, Any] | None = None
    grouped_by: str | None = None
    places: Any = None
    """Of samples that are patches, as `blocks` takes them."""

    def labelled(self, target: Any, group: Any) -> "Examples":
        """Each may be a column's name. Rows of one scan stay together even with no group column."""
        labels = (
            self.columns[self._column(target or "label")]
            if isinstance(target, str | None)
            else target
        )
        if not isinstance(group, str | None):
            return replace(self, labels=labels, groups=group)
        by_key = {name.casefold(): name for name in self.columns}
        paths = [path for path in self.columns.get("path", ()) if path]
        usual = [
            by_key[name]
            for name in _GROUP_COLUMNS
            if name in by_key and name != str(target).casefold()
        ]
        if self.places is None and len(set(paths)) < len(paths) == len(self.samples):
            usual.append("path")
        name = self._column(group) if group else usual[0] if usual else None
        return replace(self, labels=labels, groups=name and self.columns[name], grouped_by=name)

    def _column(self, wanted: str) -> str:
        for name in self.columns:
            if name.casefold() == wanted.casefold():
                return name
        raise ValueError(
            f'there is no column "{wanted}"; there are {listed(list(self.columns), 12)}'
        )


def is_extracted(X: Any) -> bool:
    return _STATUS in getattr(X, "columns", ())


def from_frame(table: Any, source: str) -> Examples:
    """A table of `extract`, to which the user may have added columns anywhere."""
    provenance = table.attrs.get(PROVENANCE_KEY)
    is_feature = set(provenance["features"]).__contains__ if provenance else _FEATURE.fullmatch
    features = [name for name in table.columns if is_feature(str(name))]
    if not features or not is_extracted(table):
        raise ValueError(f"{source} is not a table of features from extract")
    try:
        numbers = table[features].replace("", np.nan).astype(np.float64).reset_index(drop=True)
    except ValueError as error:
        raise ValueError(f"{source} has a feature that is not a number ({error})") from None
    columns = {str(name): table[name].tolist() for name in table.columns if name not in numbers}
    paths = columns.get("path", [""] * len(table))
    names = [
        path if isinstance(path, str) and path else f"sample {n}" for n, path in enumerate(paths)
    ]
    places = _places(table, paths, provenance) if PATCH_COLUMNS.keys() <= columns.keys() else None
    return Examples(numbers, None, None, names, columns, provenance, places=places)


def _places(table: Any, paths: Sequence[Any], provenance: dict[str, Any] | None) -> Any:
    """Without its size, any two patches of one scan might overlap."""
    size = provenance["settings"].get("patch", np.inf) if provenance else np.inf
    corners = table[list(PATCH_COLUMNS)].replace("", np.nan).astype(float).fillna(0) / size
    return np.column_stack(
        [pandas.factorize(np.array([os.path.normpath(str(path)) for path in paths]))[0], corners]
    )


def from_file(path: Path) -> Examples | None:
    """None unless this is a table that `extract` wrote."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = pandas.read_parquet(path)
    elif path.suffix.lower() in manifests.SUFFIXES and path.is_file():
        manifest = manifests.read_manifest(path)
        if _STATUS not in manifest.columns:
            return None
        table = pandas.DataFrame(manifest.rows, columns=manifest.columns, dtype=object)
        table = table.map(as_typed).rename(columns=as_typed)
    else:
        return None
    table.attrs[PROVENANCE_KEY] = provenance_of(path, edited=True) or table.attrs.get(
        PROVENANCE_KEY
    )
    return from_frame(table, str(path))
