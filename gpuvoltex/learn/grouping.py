"""Finding which samples come from one patient, so that validation holds them out together."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gpuvoltex.core.labels import checked_column

NO_GROUPS = "none"
_PERSONS = "subject|subj|patient|pat|participant|case|individual|person|animal|mouse|donor|specimen"
_IDENTIFIER = re.compile(
    rf"(?:(?:{_PERSONS})s?(?:id|uid|no|nr|num|number|name|code|key|identifier)?|mrn|pid)"
    r"[xy]?"  # What pandas adds in a merge.
)
_BIDS_SUBJECT = re.compile(r"(?:^|[/_])(sub-[^\W_]+)")

Columns = Mapping[str, Sequence[Any]]


class Grouping(NamedTuple):
    groups: NDArray[Any] | None
    by: tuple[str, ...] = ()
    """What told, such as a column's name in quotes."""

    def __str__(self) -> str:
        if self.groups is None:
            return "no groups: each sample is taken to be of another patient"
        count = len(set(self.groups.tolist()))
        return (
            f"{count:,} groups, by {' and '.join(self.by)}; each stays on one side of every split"
        )


def found_in(
    columns: Columns,
    labels: Sequence[Any],
    names: Sequence[str],
    patient_ids: Sequence[str | None] = (),
    are_patches: bool = False,
) -> Grouping:
    """Samples are in one group if any column, folder, header or repeated path joins them."""
    evidence = dict(_identifying(columns, names))
    paths = [
        [
            os.path.normpath(path.replace("\\", "/")) if isinstance(path, str) and path else ""
            for path in column
        ]
        for name, column in columns.items()
        if name in ("path", "path_x")
    ]
    others = {"the DICOM patient ID": [name or "" for name in patient_ids]}
    if paths:
        others["the folders below the classes"] = _patient_folders(paths[0], labels)
        others["the subject in the path"] = [
            (_BIDS_SUBJECT.findall(p) or [""])[0] for p in paths[0]
        ]
        if not are_patches:  # Those know their scan.
            others["the scan"] = scans_of(paths[0], columns)
    for title, values in others.items():
        known = [value for value in values if value]
        # One name for all is what an anonymiser leaves, and could not be split anyway.
        if 1 < len(set(known)) < len(known):
            evidence[title] = np.array(values)
    if len(evidence) < 2 and all(map(np.all, (values != "" for values in evidence.values()))):
        return Grouping(next(iter(evidence.values()), None), tuple(evidence))
    return Grouping(_joined(list(evidence.values())), tuple(evidence))


def scans_of(paths: Sequence[Any], columns: Columns) -> list[str]:
    """What tells scans apart. One folder may hold many DICOM series."""
    uids = columns.get("series_uid") or columns.get("series_uid_x") or [""] * len(paths)
    return [
        f"{path}{uid if isinstance(uid, str) else ''}"
        for path, uid in zip(paths, uids, strict=True)
    ]


def _identifying(columns: Columns, names: Sequence[str]) -> Iterator[tuple[str, NDArray[np.str_]]]:
    keys = {name: re.sub(r"[\W_]", "", name.casefold()) for name in columns}
    for name, key in keys.items():
        if not (_IDENTIFIER.fullmatch(key) or (key == "group" and "subject" not in keys.values())):
            continue
        values = ["" if pandas.isna(v) else str(v).strip().casefold() for v in columns[name]]
        distinct = len(set(values) - {""})
        if key == "case" and distinct <= 2:  # Cases against controls.
            continue
        if name == "patient_id":  # As extract writes it, which has one only for DICOM.
            if distinct > 1:
                yield f'"{name}"', np.array(values)
        elif distinct:
            yield f'"{name}"', checked_column(values, len(values), f"group ({name})", names)


def _patient_folders(paths: Sequence[str], labels: Sequence[Any]) -> list[str]:
    """In class/patient/scan, the patient. A folder that holds all of its class is no patient's."""
    below: dict[str, dict[int, tuple[str, ...]]] = {}
    for number, (path, label) in enumerate(zip(paths, map(str, labels), strict=True)):
        parts = PurePath(path).parts
        if label in parts[:-1]:
            below.setdefault(label, {})[number] = parts[parts.index(label) + 1 :]
    folders = [""] * len(paths)
    for of_class in below.values():
        depth = len(os.path.commonprefix(list(of_class.values())))  # noqa: RUF071
        for number, parts in of_class.items():
            folders[number] = parts[depth] if len(parts) > depth + 1 else ""
    return folders


def _joined(evidence: list[NDArray[np.str_]]) -> NDArray[np.intp]:
    """Link each sample to the first that shares a value with it, and number what is connected."""
    count, links = len(evidence[0]), []
    for values in evidence:
        _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
        links.append(np.where(values != "", firsts[inverse], np.arange(count)))
    samples = np.tile(np.arange(count), len(links))
    graph = coo_array((np.ones(len(samples)), (samples, np.concatenate(links))), (count, count))
    return connected_components(graph, directed=False)[1]
