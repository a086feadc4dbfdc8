"""How well a model does on samples that it never saw."""

import math
import os
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut, StratifiedShuffleSplit

from gpuvoltex.core.checks import real_number, whole_number
from gpuvoltex.core.errors import SampleError
from gpuvoltex.core.labels import are_numbers, encoded, measurement
from gpuvoltex.core.progress import tracked
from gpuvoltex.core.threads import threaded_map
from gpuvoltex.descriptors.inputs import items_of
from gpuvoltex.learn import blocks, tables
from gpuvoltex.learn.classifiers import class_scores
from gpuvoltex.learn.examples import Examples, path_column
from gpuvoltex.learn.features import Floats
from gpuvoltex.learn.lookups import computed_once, descriptors_in, with_descriptors
from gpuvoltex.learn.plots import confusion_picture
from gpuvoltex.learn.scores import METRICS, metrics, with_intervals
from gpuvoltex.learn.segmentation import Segmenter
from gpuvoltex.learn.splits import Indices, Split, fit_in_groups, folds, taken
from gpuvoltex.regions.spacing import spelled

_FEW_GROUPS = 10
_GROUP_FOLDS = 5
_MOST_SIDE_BY_SIDE = 1000


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` found. Precision, recall and AUC are means over the classes.

    Attributes
    ----------
    splits : DataFrame
        The four metrics of each split, over the classes that it tested.
    predictions : DataFrame
        Each held-out sample of each split: its label, the prediction and the classes' scores.
    method : str
    groups : array
        Each sample's group, or its own number if there were none.
    notes : tuple of str
        How the samples were grouped, and the voxel size that they were brought to.
    """

    splits: Any
    predictions: Any
    method: str
    groups: NDArray[Any]
    notes: tuple[str, ...]

    @property
    def summary(self) -> Any:
        """Each metric of all held-out predictions together, with its 95% interval and chance level.

        ``mean`` and ``std`` are over the splits, and mean little where those are small.
        """
        found, classes = self.predictions, np.array(self.predictions.attrs["classes"])
        truth, scores = found["label"].to_numpy(), found.filter(regex="^score_").to_numpy()
        pooled = metrics(truth, found["predicted"].to_numpy(), scores, classes)
        by_split = pandas.DataFrame({"mean": self.splits.mean(), "std": self.splits.std()})
        return by_split.join(with_intervals(pooled, truth, self.groups[found["sample"]]))

    @property
    def accuracy(self) -> float:
        """The share of all held-out predictions that were right."""
        return float((self.predictions["label"] == self.predictions["predicted"]).mean())

    @property
    def confusion(self) -> Any:
        """Counts over all splits, with a row for each true class."""
        classes = self.predictions.attrs["classes"]
        answers = list(dict.fromkeys([*classes, *self.predictions["predicted"]]))
        counts = pandas.crosstab(self.predictions["label"], self.predictions["predicted"])
        return counts.reindex(index=classes, columns=answers, fill_value=0)

    def plot_confusion(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw the confusion matrix.

        Parameters
        ----------
        path : path, optional
            Where to save the picture.

        Returns
        -------
        matplotlib.figure.Figure
        """
        figure = confusion_picture(self.confusion, f"{self.accuracy:.1%} right: {self.method}")
        if path is not None:
            figure.savefig(path, dpi=120)
        return figure

    def __repr__(self) -> str:
        shown = self.summary.drop(columns=["mean", "std"]).round(3)
        shown.columns = ["held out", "95% from", "to", "chance"]
        return "\n".join([*self.notes, self.method, shown.to_string()])


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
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
    model : a classifier, a pipeline that ends in one, or a `Segmenter`
        Patches, a Segmenter's or a table's, are split by scan or else by spatial block, and none
        that is trained on overlaps one that is tested.
    X : what the model takes, or a table from `extract`
        Of such a table only the features are used.
    y : sequence, or the name of a table's column, optional
        Each sample's class. By default it is the column ``label``.
    groups : sequence, or the name of a table's column, optional
        No group is then on both sides of any split, those inside the model included. By default
        samples are grouped by patient, as a table's columns, the paths or DICOM headers tell it.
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
        level. It also has the held-out `predictions` and the `confusion` matrix.
    """
    if isinstance(model, Segmenter):
        training = model.training_set(X, y, groups)
        model, examples = training.model, training.examples
    elif tables.is_table(X, y):
        table = tables.from_frame(X, "the table")
        table.require_features(every_one=False)
        for extraction in table.extractions:
            extraction.voxel_size()
        examples = table.examples.labelled(y, groups)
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
    classes, labels = encoded(examples.labels, len(X), names)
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
    model, y = computed_once(model, X), classes[labels]

    def run(split: Split) -> Any:
        train, test = split
        rows = train
        try:
            fitted = fit_in_groups(
                clone(model), taken(X, train), y[train], None if groups is None else groups[train]
            )
            rows = test
            predicted, scores = fitted.predict(taken(X, test)), class_scores(fitted, taken(X, test))
        except SampleError as error:
            name = error.sample if error.number is None else names[rows[error.number]]
            raise SampleError(name, error.cause) from None
        columns = {
            f"score_{name}": column for name, column in zip(classes.tolist(), scores.T, strict=True)
        }
        table = pandas.DataFrame(
            {"sample": test, "label": y[test], "predicted": predicted, **columns}
        )
        return table, metrics(y[test], np.asarray(predicted), scores, classes)

    # Only the calling thread can be interrupted, and each split needs its own copy of the rows.
    done = threaded_map(run, splits, 1 if len(X) > _MOST_SIDE_BY_SIDE else None)
    parts, scored = zip(*tracked(done, len(splits), "Evaluating", progress), strict=True)
    predictions = (
        pandas.concat(parts, keys=range(len(parts)), names=["split"])
        .reset_index("split")
        .reset_index(drop=True)
    )
    predictions.attrs["classes"] = classes.tolist()
    units = np.arange(len(X)) if groups is None else groups
    return Evaluation(
        pandas.DataFrame(scored, columns=METRICS),
        predictions,
        method,
        units,
        tuple(dict.fromkeys(notes)),
    )
