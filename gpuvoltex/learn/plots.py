"""Pictures of results. They need no display."""

from typing import Any

import numpy as np

_MOST_NUMBERED = 30
_MOST_CURVES, _PER_BIN, _MOST_BINS = 10, 15, 10


def confusion_picture(confusion: Any, title: str) -> Any:
    from matplotlib.figure import Figure

    counts = confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(3.5 + 0.35 * len(counts), 30)
    figure = Figure(figsize=(side + 1.5, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1),
        label="share of the true class",
        shrink=0.7,
    )
    # A label is the user's text, whatever dollar signs it has.
    axes.set_xticks(
        range(counts.shape[1]),
        map(str, confusion.columns),
        rotation=45,
        ha="right",
        parse_math=False,
    )
    axes.set_yticks(range(len(counts)), map(str, confusion.index), parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    figure.suptitle(title, fontsize="medium")
    for row, column in np.argwhere(counts) if len(counts) <= _MOST_NUMBERED else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        size = 12 if counts.max() < 1000 and len(counts) < 8 else 8
        axes.text(
            column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=size
        )
    return figure


def _square(x: str, y: str, ends: tuple[float, float] = (0, 1)) -> Any:
    """Axes with the diagonal that their curves are judged by."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(4.6, 4.4), layout="constrained").subplots()
    axes.plot(ends, ends, "--", color="grey", linewidth=1)
    axes.set(xlabel=x, ylabel=y, aspect="equal")
    return axes


def _by_class(predictions: Any, axes: Any, curve: Any, style: str) -> Any:
    """Each class against the rest. Of two, the second tells all."""
    classes, lines, names = predictions.attrs["classes"], [], []
    for name in classes[1:] if len(classes) == 2 else classes[:_MOST_CURVES]:
        actual = (predictions["label"] == name).to_numpy()
        if 0 < actual.sum() < len(actual):
            lines += axes.plot(*curve(actual, predictions[f"score_{name}"].to_numpy()), style)
            names.append(str(name))
    for text, name in zip(
        axes.legend(lines, ["-"] * len(lines), loc="lower right").texts, names, strict=True
    ):
        text.set(text=name, parse_math=False)
    return axes.figure


def roc_picture(predictions: Any) -> Any:
    from sklearn.metrics import roc_curve

    axes = _square("false positive rate", "true positive rate")
    return _by_class(predictions, axes, lambda actual, scores: roc_curve(actual, scores)[:2], "-")


def calibration_picture(predictions: Any) -> Any:
    from sklearn.calibration import calibration_curve

    bins = min(max(predictions["sample"].nunique() // _PER_BIN, 3), _MOST_BINS)

    def curve(actual: Any, scores: Any) -> Any:
        return calibration_curve(actual, scores, n_bins=bins, strategy="quantile")[::-1]

    return _by_class(predictions, _square("predicted probability", "observed share"), curve, "o-")


def agreement_picture(predictions: Any) -> Any:
    """Each sample's mean prediction against its true value."""
    means = predictions.groupby("sample")[["label", "predicted"]].mean().to_numpy()
    axes = _square("true", "predicted", (means.min(), means.max()))
    axes.scatter(*means.T, s=14, alpha=0.7)
    return axes.figure
