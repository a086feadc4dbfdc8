"""Pictures of results. They need no display."""

from typing import Any

import numpy as np

_MOST_NUMBERED = 30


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
        axes.text(
            column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8
        )
    return figure
