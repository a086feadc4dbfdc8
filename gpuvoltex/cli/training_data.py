"""What `train` and `evaluate` learn from, and the few lines in which they say so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import gpuvoltex as gv
from gpuvoltex.cli import sources
from gpuvoltex.cli.learning import Learning
from gpuvoltex.cli.messages import say
from gpuvoltex.cli.options import Describing, Patches, Reading, Running
from gpuvoltex.cohort.runs import patching_for
from gpuvoltex.cohort.stored_tables import read_table
from gpuvoltex.cohort.table import FILE_COLUMNS, OWN_COLUMNS, PATCH_COLUMNS
from gpuvoltex.core.cautions import counted, listed
from gpuvoltex.core.labels import encoded, is_measurement
from gpuvoltex.descriptors.catalogue import DESCRIPTORS, side_by_side
from gpuvoltex.descriptors.unions import columns_of
from gpuvoltex.learn import compatibility, regressors, scan_scales
from gpuvoltex.learn.examples import Examples
from gpuvoltex.learn.lookups import restored
from gpuvoltex.learn.selection import KeepFeatures, coding_of, robust_among, with_clinical
from gpuvoltex.learn.tables import FeatureTable, affixes_in
from gpuvoltex.learn.training_patches import TrainingSet
from gpuvoltex.regions.spacing import spelled


@dataclass(frozen=True)
class TrainingData:
    examples: Examples
    model: Any
    """Takes the examples' samples."""
    completed: Callable[[Any], Any]
    """From that model when it is fitted, the one to save."""


def training_data(
    source: Path,
    describing: Describing,
    patches: Patches,
    reading: Reading,
    learning: Learning,
    running: Running,
) -> TrainingData:
    running.set_threads()
    patterns = [part.strip() for part in (learning.features or "").split(",") if part.strip()]
    table = sources.feature_table(source, patterns, describing.settings)
    if table:
        keywords = describing.keywords
        as_they_are = keywords.get("resample", "").lower() == "none"
        makes_features = describing.descriptor or len(keywords) > as_they_are
        if makes_features or (patches, reading) != (Patches(), Reading()):
            raise ValueError(
                f"{source} holds features already, so options that make them do not apply"
            )
        return _from_table(table, learning, as_they_are)
    if learning.features:
        raise ValueError(f"--features is for a table of features, and {source} is none")

    descriptors = describing.recipes(DESCRIPTORS)
    running.apply_to(*descriptors)
    reading.apply_to(*descriptors)
    patching = patching_for(descriptors, *patches.sizes())
    sizes = (
        patches.sizes() if patches.patch or not patching else (patching.size, patches.sizes()[1])
    )
    descriptors = list(map(clone, descriptors))  # What a model's had learned is learned afresh.
    for descriptor in descriptors:
        if descriptor.learns and not describing.settings:
            descriptor.set_params(random_state=learning.seed)
    cohort = sources.labelled_cohort(source, reading)
    scans = sources.unread(cohort)
    learns = any(descriptor.learns for descriptor in descriptors)
    if (patching or learns) and (learning.clinical or learning.robust):
        raise ValueError("--clinical and --robust need a table: extract one first")
    if patching:
        return _from_painted_scans(scans, descriptors, sizes, learning)
    if reading.mask and len(cohort.jobs) == 1:
        raise ValueError("one scan has classes to learn only in patches: add --patch")
    scans = scans.labelled(learning.target, learning.group)
    descriptors = [descriptor.settled(cohort.jobs) for descriptor in descriptors]
    _announce(scans, "scan", _features_of(descriptors), learning)
    if learns:
        return TrainingData(scans, _model(learning, scans, side_by_side(descriptors)), restored)
    table = sources.described(cohort, descriptors, not running.quiet)
    table.require_features(every_one=True)
    if learning.clinical:
        return _of_tables_only(table, learning, False, "it needs their clinical columns")
    rows = table.examples
    if len(rows.names) > len(scans.names):
        say(f"Their masks give {counted(len(rows.names), 'sample')}.")
    return _behind(descriptors, rows.labelled(learning.target, learning.group), learning)


def _is_numeric(learning: Learning, examples: Examples) -> bool:
    if learning.classifier or examples.are_patches:
        return learning.classifier in regressors.KINDS
    return is_measurement(np.unique(examples.labels), len(examples.names))


def _model(learning: Learning, examples: Examples, descriptor: Any = None) -> Any:
    model: Any
    if not _is_numeric(learning, examples):
        model = gv.classifier(
            learning.classifier or "svm", learning.engine, random_state=learning.seed
        )
    elif learning.novelty or learning.engine != "sklearn":
        raise ValueError("--novelty and --engine are for classes, and the target is numeric")
    else:
        model = gv.regressor(random_state=learning.seed)
    model = make_pipeline(descriptor, model) if descriptor else model
    return gv.OpenSetClassifier(model, random_state=learning.seed) if learning.novelty else model


def _behind(descriptors: list[Any], rows: Examples, learning: Learning) -> TrainingData:
    """Behind a descriptor the features come as a bare array, so the model keeps no names."""
    descriptor = side_by_side([one.unsettled() for one in descriptors])
    rows, places = _robust(rows, learning)
    bare = replace(rows, samples=np.asarray(rows.samples), feature_names=list(rows.samples))
    steps = [descriptor] if places is None else [descriptor, KeepFeatures(places)]
    return TrainingData(bare, _model(learning, rows), lambda fitted: make_pipeline(*steps, fitted))


def _robust(rows: Examples, learning: Learning) -> tuple[Examples, list[int] | None]:
    """With only the features that --robust keeps, and their places among all."""
    if not learning.robust:
        return rows, None
    table = read_table(learning.robust, "low".__eq__)
    places = robust_among(list(rows.samples), table, learning.min_icc)
    say(f"Keeping the {counted(len(places), 'robust feature')} of {rows.samples.shape[1]:,}.")
    kept = (
        f"Of {rows.samples.shape[1]:,} features, the {len(places):,} were kept whose intraclass"
        " correlation under random perturbations had a 95% interval above"
        f" {learning.min_icc} [robustness]."
    )
    return replace(rows, samples=rows.samples.iloc[:, places], selection=[kept]), places


def _from_painted_scans(
    scans: Examples, descriptors: list[Any], sizes: tuple[Any, ...], learning: Learning
) -> TrainingData:
    has_classes = learning.target != "label" or "label" in map(str.casefold, scans.columns)
    scans = replace(scans, are_patches=True)
    if has_classes:
        scans = scans.labelled(learning.target, learning.group)
    else:
        scans = replace(
            scans, grouping=scans.grouped(learning.group, scans.columns, [""] * len(scans.names))
        )
    segmenter = gv.Segmenter(
        _model(learning, scans, side_by_side(descriptors)), *sizes, random_state=learning.seed
    )
    training = segmenter.training_set_of(scans)
    _announce(
        replace(training.examples, columns=scans.columns),
        "patch",
        _features_of([descriptor.settled(scans.samples) for descriptor in descriptors]),
        learning,
    )
    return TrainingData(
        training.examples, training.model, lambda fitted: segmenter.adopt(fitted, training)
    )


def _from_table(table: FeatureTable, learning: Learning, as_they_are: bool) -> TrainingData:
    table.require_features(every_one=True)
    rows = table.examples.labelled(learning.target, learning.group)
    origin, descriptors = compatibility.origin_of_table(table, as_they_are), table.descriptors()
    first = origin["extractions"][0]
    patch = (first["settings"] or {}).get("patch")
    cut_to_masks = bool(patch) and any(table.extractions[0].masked or ())
    if descriptors and not (cut_to_masks or learning.clinical):
        for descriptor in descriptors:
            vars(descriptor).pop("patches_", None)
            descriptor.voxel_size_, descriptor.masked_ = first["voxel_size"], first["masked"]
            if as_they_are and descriptor.resample == "auto":
                descriptor.resample = None
        _announce(rows, "sample", _features_of(descriptors, rows.samples.shape[1]), learning)
        data = _behind(descriptors, rows, learning)
        return (
            replace(data, completed=lambda f: _segmenter(data.completed(f), patch, rows))
            if patch
            else data
        )

    reason = (
        "it needs their clinical columns"
        if learning.clinical
        else _why_no_scans(table, cut_to_masks)
    )
    _announce(rows, "sample", f"{counted(rows.samples.shape[1], 'feature')} of the table", learning)
    return _of_tables_only(table, learning, as_they_are, reason)


def _of_tables_only(
    table: FeatureTable, learning: Learning, as_they_are: bool, reason: str
) -> TrainingData:
    say(f"A model of these takes only such tables, and no scans: {reason}.")
    rows, _ = _robust(table.examples.labelled(learning.target, learning.group), learning)
    coding = coding_of(rows, _clinical(learning), learning.target)
    origin = compatibility.origin_of_table(table, as_they_are)

    def completed(fitted: Any) -> Any:
        fitted.origin_ = origin
        if coding:
            fitted.clinical_ = coding
        return fitted

    return TrainingData(
        with_clinical(rows, coding) if coding else rows, _model(learning, rows), completed
    )


def _clinical(learning: Learning) -> list[str]:
    return [part.strip() for part in (learning.clinical or "").split(",") if part.strip()]


def _segmenter(fitted: Any, patch: list[int], rows: Examples) -> Any:
    ends = np.array([rows.columns.get(end, ()) for end in ("lo", "hi") * 2], float).T[:, None]
    scales = scan_scales.remembered(list(ends), np.asarray(rows.samples)) if ends.size else None
    segmenter = gv.Segmenter.around(fitted, patch)
    return segmenter.adopt(fitted, TrainingSet(fitted, rows, tuple(patch), scales))


def _why_no_scans(table: FeatureTable, cut_to_masks: bool) -> str:
    if cut_to_masks:
        return "its patches were cut to their masks. To segment, train on the scan with --patch"
    if table.rescaled:
        return "the values were rescaled after extract"
    if len(table.extractions) > 1:
        return "they are merged from several tables"
    if not table.extractions[0].settings:
        return "it does not say how it was made. --settings names the table that it came from"
    return "they are not the columns of descriptors that learn nothing"


def _features_of(descriptors: list[Any], count: int | None = None) -> str:
    if count is None and not any(one.learns or not one.columns(0) for one in descriptors):
        count = len(columns_of(descriptors, 0))
    features = counted(count, "feature") if count else "the features"
    return f"{features} of {' and '.join(map(_with_its_voxel_size, descriptors))}"


def _with_its_voxel_size(descriptor: Any) -> str:
    shown = descriptor.unsettled().set_params(backend="auto", max_memory=None)
    resampling = descriptor.preprocessing().resampling
    size = (
        f"a voxel size of {spelled(resampling.sizes)} mm"
        if resampling
        else "each scan's own voxel size"
    )
    return f"{' '.join(repr(shown).split())}, at {size}"


def _announce(examples: Examples, unit: str, features: str, learning: Learning) -> None:
    samples = counted(len(examples.names), unit)
    if _is_numeric(learning, examples):
        values = examples.numbers()
        say(
            f"Using {samples} with a numeric target from {values.min():g} to {values.max():g}, and"
            f" {features}."
        )
    else:
        classes, _ = encoded(examples.labels, len(examples.names), examples.names)
        say(f"Using {samples} of {len(classes):,} classes, with {features}.")
    by_place = examples.places is not None and examples.grouping.groups is None
    say(
        "Splits hold out whole scans or spatial blocks."
        if by_place
        else f"Splits: {examples.grouping}."
    )
    ours = {*OWN_COLUMNS, *FILE_COLUMNS, *PATCH_COLUMNS, "path", "mask", learning.target.casefold()}
    ours |= set(map(str.casefold, _clinical(learning)))
    ours |= {
        f"{before}{own}{after}".casefold()
        for before, after in affixes_in(examples.columns)
        for own in ours
    }
    unused = [
        name
        for name in examples.columns
        if name.casefold() not in ours and f'"{name}"' not in examples.grouping.by
    ]
    if unused:
        say(
            f"Left out: {counted(len(unused), 'column')}, {listed(unused, 20)}. --features picks"
            " the ones to use, and --clinical adds to them."
        )
