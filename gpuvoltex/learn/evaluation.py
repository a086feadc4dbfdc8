"""How well a model does on samples that it never saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray
from sklearn.base import clone, is_regressor
from sklearn.model_selection import LeaveOneGroupOut, StratifiedShuffleSplit

from gpuvoltex.core.checks import one_or_more, real_number, whole_number
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.labels import are_numbers, encoded, measurement
from gpuvoltex.core.progress import tracked
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.descriptors.inputs import items_of
from gpuvoltex.descriptors.recipe import Recipe
from gpuvoltex.descriptors.settings import named
from gpuvoltex.learn import blocks, tables
from gpuvoltex.learn.classifiers import class_scores
from gpuvoltex.learn.examples import Examples, path_column
from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.importance import features_of, weights_of
from gpuvoltex.learn.lookups import computed_once, descriptors_in, with_descriptors
from gpuvoltex.learn.results import Evaluation
from gpuvoltex.learn.scores import ERRORS, METRICS, errors, metrics
from gpuvoltex.learn.segmentation import Segmenter
from gpuvoltex.learn.selection import coding_of, with_clinical
from gpuvoltex.learn.splits import Indices, Split, fit_in_groups, folds, taken
from gpuvoltex.regions.spacing import spelled

_FEW_GROUPS = 10
_GROUP_FOLDS = 5
_FEWEST_FOR_NUMBERS = 10
_MOST_SIDE_BY_SIDE = 1000


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    clinical: str | Sequence[str] = (),
    cv: Any = None,
    repeats: int = 10,
    test_size: float = 0.25,
    random_state: Any = 0,
    progress: bool = False,
) -> Evaluation:
    """Fit a copy of the model in each split, and score it on the rest.

    Descriptors that learn nothing are computed once. All else is learned within the split.

    Parameters
    ----------
    model : a classifier or a regressor, a pipeline that ends in one, or a `Segmenter`
        Patches, a Segmenter's or a table's, are split by scan or else by spatial block, and none
        that is trained on overlaps one that is tested.
    X : what the model takes, or a table from `extract`
        Of such a table only the features are used.
    y : sequence, or the name of a table's column, optional
        Each sample's class, or its number for a regressor. By default it is the column ``label``.
    groups : sequence, or the name of a table's column, optional
        No group is then on both sides of any split, those inside the model included. By default
        samples are grouped by patient, as a table's columns, the paths or DICOM headers tell it.
    clinical : names of a table's columns, optional
        Learn from these too. Numbers are taken as they are, and words as categories.
    cv : int, a scikit-learn splitter or a list of splits, optional
        A number of folds. By default there are `repeats` stratified splits or, with groups, each is
        held out in turn or, past ten, in five folds.
    repeats : int, default 10
        The number of random splits, when there are no groups and no `cv`.
    test_size : float, default 0.25
        The share of the samples that each of those holds out.
    random_state : int, RandomState or None, default 0
        Seeds the splits.
    progress : bool, default False
        Show on stderr how many splits are done.

    Returns
    -------
    Evaluation
        Its `summary` has accuracy, precision, recall and AUC, each with its 95% interval and chance
        level. It also has the held-out `predictions` and the `confusion` matrix. A regressor gets
        R² and the mean absolute error. `write_report` writes it all as one page.
    """
    if clinical and not tables.is_table(X, y):
        raise ValueError("clinical names columns of a table from extract, and X is none")
    if isinstance(model, Segmenter):
        training = model.training_set(X, y, groups)
        model, examples = training.model, training.examples
    elif tables.is_table(X, y):
        table = tables.from_frame(X, "the table")
        table.require_features(every_one=False)
        for extraction in table.extractions:
            extraction.voxel_size()
        examples = table.examples.labelled(y, groups)
        if clinical:
            wanted = one_or_more("clinical", clinical)
            examples = with_clinical(
                examples, coding_of(examples, wanted, "label" if y is None else y)
            )
    elif descriptors_in(model) or np.ndim(X[0] if isinstance(X, list) else X) not in (1, 2):
        examples = Examples.of_scans(items := items_of(X), path_column(items)).labelled(y, groups)
    else:
        examples = Examples(X, [f"sample {n}" for n in range(len(X))]).labelled(y, groups)
    return evaluate_examples(
        model, examples, Splitting(cv, repeats, test_size, random_state), progress
    )


@dataclass(frozen=True)
class Splitting:
    cv: Any = None
    repeats: int = 10
    test_size: float = 0.25
    random_state: Any = 0

    def of(
        self, labels: Indices, classes: NDArray[Any], groups: NDArray[Any] | None
    ) -> tuple[list[Split], str]:
        owners = np.arange(len(labels)) if groups is None else groups
        unit, cv = "sample" if groups is None else "group", self.cv
        least = whole_number("cv", cv, 2) if isinstance(cv, Integral) else 2
        for label, name in enumerate(classes.tolist()):
            if (count := len(set(owners[labels == label]))) < least:
                if len(classes) > 4 and are_numbers(classes):
                    raise ValueError(measurement(classes))
                raise ValueError(
                    f"the class {name!r} is too small to split: it has {count}"
                    f" {unit}{'s' * (count > 1)}, and needs {least}"
                )
        if cv is None and groups is None:
            method = f"{self.repeats} stratified splits, each holding out {self.test_size:.0%}"
            if not real_number("test_size", self.test_size) < 1:
                raise ValueError(f"test_size is a share below 1, not {self.test_size}")
            held_out = max(math.ceil(self.test_size * len(labels)), len(classes))
            cv = StratifiedShuffleSplit(
                whole_number("repeats", self.repeats),
                test_size=held_out,
                random_state=self.random_state,
            )
        elif cv is None and len(set(owners)) <= _FEW_GROUPS:
            cv, method = LeaveOneGroupOut(), f"each of {len(set(owners))} groups held out in turn"
        elif cv is None or isinstance(cv, Integral):
            cv = folds(labels, groups, least if cv else _GROUP_FOLDS, self.random_state)
            method = f"{len(cv)} stratified folds of {unit}s"
        else:
            method = "the splits given"
        splits = [
            (np.asarray(a), np.asarray(b))
            for a, b in (cv.split(labels, labels, groups) if hasattr(cv, "split") else cv)
        ]
        for train, test in splits:
            if shared := set(owners[train].tolist()) & set(owners[test].tolist()):
                raise ValueError(f"cv puts the {unit} {min(shared)!r} on both sides of a split")
            if absent := np.delete(classes, np.unique(labels[train])).tolist():
                raise ValueError(
                    f"the class {absent[0]!r} is too small: a split has none of it to train on"
                )
        return splits, method

    def of_numbers(self, count: int, groups: NDArray[Any] | None) -> tuple[list[Split], str]:
        units, unit = (
            (count, "samples") if groups is None else (len(set(groups.tolist())), "groups")
        )
        if units < _FEWEST_FOR_NUMBERS:
            raise ValueError(
                f"a numeric target needs at least {_FEWEST_FOR_NUMBERS} {unit} to be validated,"
                f" and there are {units}"
            )
        splits, method = self.of(np.zeros(count, int), np.array(["all"]), groups)
        return splits, method.replace("stratified", "random")

    def of_patches(
        self, labels: Indices, classes: NDArray[Any], groups: NDArray[Any] | None, places: Floats
    ) -> tuple[list[Split], str, NDArray[Any]]:
        groups, unit = blocks.groups_of(places, labels, groups)
        blocks.check_divisible(groups, unit, labels)
        splits, method = self.of(labels, classes, groups)
        apart = blocks.kept_apart(splits, places, labels)
        method = f"{method.replace('group', unit)}, with no overlap"
        if lost := len(splits) - len(apart):
            method += f"; {lost} skipped, for leaving a class nothing to train on"
        return apart, method, groups


def evaluate_examples(
    model: Any, examples: Examples, splitting: Splitting, progress: bool
) -> Evaluation:
    X, names, groups = examples.samples, examples.names, examples.grouping.groups
    if is_numeric := hasattr(model, "__sklearn_tags__") and is_regressor(model):
        y, classes = examples.numbers(), np.empty(0)
        splits, method = splitting.of_numbers(len(X), groups)
    else:
        classes, labels = encoded(examples.labels, len(X), names)
        y = classes[labels]
        if examples.places is None:
            splits, method = splitting.of(labels, classes, groups)
        else:
            splits, method, groups = splitting.of_patches(labels, classes, groups, examples.places)
    notes = (
        []
        if examples.places is not None and examples.grouping.groups is None
        else [str(examples.grouping)]
    )
    model = with_descriptors(model, lambda descriptor: descriptor.settled(X))
    notes += [
        f"voxel size: {spelled(sizes)} mm"
        for descriptor in descriptors_in(model)
        if (sizes := descriptor.remembered_voxel_size())
    ]
    given, settings = model, [named(own, Recipe.settings(own)) for own in descriptors_in(model)]
    model = computed_once(model, X)
    features = features_of(model, examples)

    def run(split: Split) -> Any:
        train, test = split
        rows = train
        try:
            fitted = fit_in_groups(
                clone(model), taken(X, train), y[train], None if groups is None else groups[train]
            )
            rows = test
            predicted = np.asarray(fitted.predict(taken(X, test)))
            scores = (
                np.empty((len(test), 0)) if is_numeric else class_scores(fitted, taken(X, test))
            )
        except SampleError as error:
            name = error.sample if error.number is None else names[rows[error.number]]
            raise SampleError(name, error.cause) from None
        columns = {
            f"score_{name}": column for name, column in zip(classes.tolist(), scores.T, strict=True)
        }
        table = pandas.DataFrame(
            {"sample": test, "label": y[test], "predicted": predicted, **columns}
        )
        weights = weights_of(fitted, None if features is None else list(features))
        if is_numeric:
            return table.assign(baseline=y[train].mean()), errors(y[test], predicted), weights
        return table, metrics(y[test], predicted, scores, classes), weights

    # Only the calling thread can be interrupted, and each split needs its own copy of the rows.
    done = threaded_map(run, splits, 1 if len(X) > _MOST_SIDE_BY_SIDE else None)
    parts, scored, weights = zip(*tracked(done, len(splits), "Evaluating", progress), strict=True)
    predictions = (
        pandas.concat(parts, keys=range(len(parts)), names=["split"])
        .reset_index("split")
        .reset_index(drop=True)
    )
    predictions.attrs["classes"] = classes.tolist()
    units = np.arange(len(X)) if groups is None else groups
    return Evaluation(
        pandas.DataFrame(scored, columns=ERRORS if is_numeric else METRICS),
        predictions,
        method,
        units,
        tuple(dict.fromkeys(notes)),
        given,
        settings or examples.settings,
        features,
        y,
        None if None in weights else pandas.DataFrame(weights).fillna(0),
        examples.selection,
    )
