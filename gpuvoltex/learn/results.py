"""What `evaluate` returns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray

from gpuvoltex.core.files import replaced
from gpuvoltex.learn.importance import ranking
from gpuvoltex.learn.plots import confusion_picture
from gpuvoltex.learn.scores import errors_with_intervals, metrics, with_intervals


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` found. Precision, recall and AUC are means over the classes.

    A numeric target has R² and the mean absolute error instead, and no confusion matrix.

    Attributes
    ----------
    splits : DataFrame
        The metrics of each split, over the classes that it tested.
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
    model: Any
    settings: Sequence[Mapping[str, Any]]
    """Of each descriptor, as far as they are known."""
    features: Any
    """A table of what the model learned from, or None if that was learned too."""
    labels: NDArray[Any]
    weights: Any
    """For a linear model, a table of its weights with a row for each split."""
    selection: Sequence[str]
    """Sentences that say which features were dropped, and which columns were added."""

    @property
    def is_numeric(self) -> bool:
        """Whether the target is a number, and not a class."""
        return "baseline" in self.predictions

    @cached_property
    def importances(self) -> Any:
        """The features that matter, the strongest first.

        ``explained`` is the share of a feature's variance that the target explains by itself. A
        linear model adds its mean ``weight``, and the share of splits in which it was ``chosen``.
        """
        return ranking(self.features, self.labels, self.is_numeric, self.weights)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page with the scores, their pictures and a paragraph of methods.

        Parameters
        ----------
        path : path
            The file, which is replaced. It needs no network, and runs no script.
        """
        from gpuvoltex.learn.report import page

        with replaced(Path(path).expanduser()) as draft:
            draft.write_text("".join(page(self)), encoding="utf-8", errors="backslashreplace")

    @cached_property
    def summary(self) -> Any:
        """Each metric of all held-out predictions together, with its 95% interval and chance level.

        ``mean`` and ``std`` are over the splits, and mean little where those are small.
        """
        found = self.predictions
        by_split = pandas.DataFrame({"mean": self.splits.mean(), "std": self.splits.std()})
        if self.is_numeric:
            given = (found[name].to_numpy() for name in ("label", "predicted", "baseline"))
            return by_split.join(errors_with_intervals(*given, units=self.groups[found["sample"]]))  # type: ignore[misc]
        classes = np.array(found.attrs["classes"])
        truth, scores = found["label"].to_numpy(), found.filter(regex="^score_").to_numpy()
        pooled = metrics(truth, found["predicted"].to_numpy(), scores, classes)
        return by_split.join(with_intervals(pooled, truth, self.groups[found["sample"]]))

    @property
    def accuracy(self) -> float:
        """The share of all held-out predictions that were right."""
        return float((self.predictions["label"] == self.predictions["predicted"]).mean())

    @property
    def confusion(self) -> Any:
        """Counts over all splits, with a row for each true class."""
        if self.is_numeric:
            raise ValueError("a numeric target has no confusion matrix")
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
