"""Learning from a table of features, which the user may have saved again, joined or merged."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from gpuvoltex.cohort.stored_tables import current
from gpuvoltex.cohort.table import (
    CHECKSUM,
    PATCH_COLUMNS,
    PROVENANCE_KEY,
    SETTINGS,
    STATUS,
    checksums,
)
from gpuvoltex.core.cautions import listed
from gpuvoltex.core.errors import SampleError
from gpuvoltex.descriptors import settings as stored_settings
from gpuvoltex.descriptors import unions
from gpuvoltex.descriptors.catalogue import descriptors_from
from gpuvoltex.descriptors.columns import is_feature
from gpuvoltex.descriptors.settings import Settings
from gpuvoltex.engine.rows import OK
from gpuvoltex.io.formats import named_format
from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.grouping import scans_of
from gpuvoltex.regions import spacing
from gpuvoltex.regions.spacing import Geometry, VoxelSize

_CHECKSUM_TOLERANCE = 0.01
"""Six digits, as a spreadsheet may keep, move a checksum by less."""


@dataclass(frozen=True)
class Extraction:
    """What a table says of one run of `extract`. A merged table holds several."""

    settings: Settings | None
    scans: list[Geometry]
    masked: list[bool] | None
    may_be_dicom: bool

    def voxel_size(self) -> VoxelSize | None:
        """The one size of its rows, unless a size was chosen, or waived, when they were made."""
        members: list[Settings] = (
            stored_settings.split(self.settings) if self.settings else [{"resample": "auto"}]
        )
        automatic = [member.get("voxel_size") for member in members if member["resample"] == "auto"]
        if not automatic:
            return None
        spacings = [scan.spacing for scan in self.scans if scan.spacing]
        if all(size and all(spacing.fits(own, size) for own in spacings) for size in automatic):
            return tuple(automatic[0] or ())
        sizes = spacing.common_voxel_size(self.scans)
        if sizes and not all(spacing.fits(s.spacing, sizes) for s in self.scans if s.spacing):
            raise ValueError(
                "the table's scans have different voxel sizes, so their features do not compare;"
                f" run extract --resample {spacing.spelled(sizes, ',')} --interpolation cubic, or"
                " take them as they are with --resample none (in Python, extract with"
                " resample=None)"
            )
        return sizes


@dataclass(frozen=True)
class FeatureTable:
    examples: Examples
    extractions: list[Extraction]
    rescaled: bool
    """Whether the features' values were changed after they were extracted."""

    def require_features(self, every_one: bool) -> None:
        """Learning leaves out no sample in silence. A user's model may fill in some features."""
        rows, known = self.examples, np.isfinite(self.examples.samples)
        for n in np.flatnonzero(~(known.all(axis=1) if every_one else known.any(axis=1))).tolist():
            status = rows.columns[STATUS][n] if STATUS in rows.columns else OK
            if status == OK:
                missing = listed(list(known.columns[~known.iloc[n]]), 3)
                raise SampleError(rows.names[n], f"its features {missing} are NaN or infinite", n)
            lack = "it has NaN features" if every_one else "its features are NaN"
            raise SampleError(rows.names[n], f"{lack}: {status}", n)

    def descriptors(self) -> list[Any]:
        """Those that give just these features from a scan, if there are such."""
        settings = self.extractions[0].settings
        if len(self.extractions) > 1 or not settings or self.rescaled:
            return []
        found = descriptors_from(settings)
        return found if found and unions.have_columns(found, list(self.examples.samples)) else []


def is_table(X: Any, y: Any) -> bool:
    """Whether this holds more than features, among which they have to be found."""
    names = list(map(str, getattr(X, "columns", ())))
    return any(STATUS in n for n in names) or (
        isinstance(y, str | None) and any(map(is_feature, names))
    )


def picker(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Takes the columns that these names or shell patterns match; with none, our features."""
    return (
        (lambda name: any(name == p or fnmatchcase(name, p) for p in patterns))
        if patterns
        else is_feature
    )


def from_frame(
    table: Any,
    source: str,
    is_picked: Callable[[str], bool] = is_feature,
    given: Settings | None = None,
) -> FeatureTable:
    """`given` are the settings, for a table that has lost its own."""
    provenance = current(table.attrs.get(PROVENANCE_KEY))
    table = table.rename(columns=str).reset_index(drop=True)
    own = set(provenance["features"]) if provenance and is_picked is is_feature else set()
    features = [name for name in table.columns if name in own or is_picked(name)]
    if not features:
        raise ValueError(f"{source} has no column of features; --features names your own")
    columns = {
        name: table[name].tolist() for name in table.columns.difference(features, sort=False)
    }
    paths = columns.get("path") or columns.get("path_x") or [""] * len(table)
    names = [
        path if isinstance(path, str) and path else f"sample {n}" for n, path in enumerate(paths)
    ]
    try:
        # Row by row in memory, as the classifiers take it, so that they need no copy.
        matrix = np.empty((len(table), len(features)))
        for number, name in enumerate(features):
            matrix[:, number] = table[name].astype(np.float64)
        numbers = pandas.DataFrame(matrix, columns=features, copy=False)
        extractions = _extractions(
            columns, names, provenance and stored_settings.deciding(provenance), given
        )
    except ValueError as error:
        raise ValueError(f"{source} cannot be used: {error}") from None
    settings = extractions[0].settings if len(extractions) == 1 else None
    numbers = _in_their_order(numbers, settings, provenance)
    places = _places(columns, paths, extractions[0].settings)
    examples = Examples(
        numbers,
        names,
        columns,
        places=places,
        are_patches=places is not None,
        settings=[
            own
            for run in extractions
            if run.settings
            for own in stored_settings.split(run.settings)
        ],
    )
    return FeatureTable(examples, extractions, _is_rescaled(numbers, columns, settings, provenance))


def _floats(column: Sequence[Any]) -> Any:
    text = pandas.Series(column, dtype=object).map(str).str.replace(",", ".")
    return pandas.to_numeric(text, errors="coerce").to_numpy(float)


def affixes_in(columns: Iterable[str]) -> set[tuple[str, str]]:
    """What a merge put before and after the names of each table's own columns."""
    return {
        name.partition(own)[::2] for name in columns for own in (STATUS, SETTINGS) if own in name
    }


def _extractions(
    columns: dict[str, list[Any]],
    names: list[str],
    recorded: Settings | None,
    given: Settings | None,
) -> list[Extraction]:
    affixes = affixes_in(columns)
    found = []
    for before, after in sorted(affixes) or [("", "")]:
        own = {
            n[len(before) : len(n) - len(after)]: c
            for n, c in columns.items()
            if n.startswith(before) and n.endswith(after)
        }
        settings = (
            _settings_in(own.get(SETTINGS, ()), given)
            or (recorded if len(affixes) < 2 else None)
            or given
        )
        if given and settings:
            made, said = map(stored_settings.in_effect, (settings, given))
            if name := stored_settings.difference(made, said):
                raise ValueError(
                    f"its {name} is {made.get(name)}, and --settings says {said.get(name)}"
                )
        sizes = np.transpose(
            [_floats(own.get(f"spacing_{axis}", [""] * len(names))) for axis in "zyx"]
        )
        counts = _floats(own.get("voxel_count", [1] * len(names)))
        # Rows that failed tell nothing, and nor do these columns if a scaler went over them too.
        rows = np.flatnonzero((counts > 0) & ~((sizes <= 0).any() | (counts < 0).any())).tolist()
        scans = [
            Geometry(names[n], tuple(sizes[n].tolist()) if sizes[n, 0] > 0 else None) for n in rows
        ]
        masked = (
            (~np.isnan(_floats(own["mask_label"])[rows])).tolist() if "mask_label" in own else None
        )
        paths = (Path(path) for path in own.get("path", ()) if isinstance(path, str) and path)
        may_be_dicom = any(named_format(path) in (None, "dicom") for path in paths)
        found.append(Extraction(settings, scans, masked, may_be_dicom))
    return found


def _settings_in(cells: Sequence[Any], given: Settings | None) -> Settings | None:
    distinct = {cell if isinstance(cell, str) else "" for cell in cells}
    found = [stored_settings.from_cell(cell) for cell in sorted(distinct - {""})]
    if found and "" in distinct and not given:
        raise ValueError(
            f"only some of its rows have {SETTINGS}; drop the others, or give --settings"
        )
    for other in found[1:]:
        if name := stored_settings.difference(found[0], other):
            raise ValueError(
                f"its rows were made with different settings: {name} is {found[0].get(name)} in"
                f" some, and {other.get(name)} in others"
            )
    return found[0] if found else None


def _made_columns(numbers: Any, settings: Settings | None, provenance: Any) -> list[str]:
    """Those that `extract` wrote, as far as can be told."""
    if found := descriptors_from(settings) if settings else []:
        return unions.columns_of(found, unions.depth_for(found, numbers.shape[1]))
    return provenance["features"] if provenance else list(numbers)


def _in_their_order(numbers: Any, settings: Settings | None, provenance: Any) -> Any:
    made = _made_columns(numbers, settings, provenance)
    return numbers[made] if made != list(numbers) and set(made) == set(numbers) else numbers


def _is_rescaled(
    numbers: Any, columns: dict[str, list[Any]], settings: Settings | None, provenance: Any
) -> bool:
    if CHECKSUM in columns and _made_columns(numbers, settings, provenance) == list(numbers):
        stored = _floats([str(cell).removeprefix("c") for cell in columns[CHECKSUM]])
        steps = range(0, len(numbers), 4096)
        found = np.concatenate([checksums(numbers.iloc[n : n + 4096].to_numpy()) for n in steps])
        return bool((abs(found - stored) > _CHECKSUM_TOLERANCE).any())
    # With no checksum, the usual scalers still show: few features take both signs, or span 0 to 1.
    ours = [name for name in numbers if is_feature(name)]
    least, greatest = numbers.min()[ours].round(6), numbers.max()[ours].round(6)
    scaled = ((least < 0) & (greatest > 0)) | ((least == 0) & (greatest == 1))
    return bool(scaled.sum() > (least < greatest).sum() / 2)


def _places(columns: dict[str, list[Any]], paths: Sequence[Any], settings: Settings | None) -> Any:
    """Without its size, any two patches of one scan might overlap."""
    corners = [columns.get(name, columns.get(f"{name}_x")) for name in PATCH_COLUMNS]
    if not all(corners):
        return None
    size = (settings or {}).get("patch", np.inf)
    scans = pandas.factorize(
        np.array(scans_of([os.path.normpath(str(p)) for p in paths], columns))
    )[0]
    return np.column_stack(
        [scans, np.nan_to_num(np.transpose([_floats(c or ()) for c in corners])) / size]
    )
