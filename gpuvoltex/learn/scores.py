"""The scores of held-out predictions, with their intervals and what chance would give."""

from typing import Any

import numpy as np
import pandas
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from gpuvoltex.learn.features import Floats

METRICS = ["accuracy", "precision", "recall", "auc"]
ERRORS = ["r2", "mean_absolute_error"]
_Z_95, _RESAMPLES = 1.959964, 1000


def metrics(
    truth: NDArray[Any], predicted: NDArray[Any], scores: Floats, classes: NDArray[Any]
) -> list[float]:
    """The `METRICS`. All but accuracy are means over the classes that occur."""
    precisions, recalls, areas = [], [], []
    for name, score in zip(classes.tolist(), scores.T, strict=True):
        actual, said = truth == name, predicted == name
        if actual.any():
            precisions.append((actual & said).sum() / max(said.sum(), 1))
            recalls.append((actual & said).sum() / actual.sum())
            if not actual.all():
                areas.append(roc_auc_score(actual, score))
    return [
        float(np.mean(part)) if len(part) else np.nan
        for part in (truth == predicted, precisions, recalls, areas)
    ]


def with_intervals(pooled: list[float], truth: NDArray[Any], units: NDArray[Any]) -> Any:
    """Wilson's 95% interval of each metric, and its value by chance.

    Only independent `units` count, such as patients, however many samples and splits each is in.
    """
    counts = pandas.Series(units).groupby(truth).nunique().to_numpy(float)
    total = len(set(units.tolist()))
    # These many coin tosses have the variance that each metric has by chance.
    balanced = min(len(counts) ** 2 / (1 / counts).sum(), total)
    others = counts.sum() - counts
    ranked = min(np.mean(3 * counts * others / (counts + others + 1)), total)
    tosses, share = np.array([total, balanced, balanced, max(ranked, 1)]), np.array(pooled)
    spread = _Z_95 * np.sqrt(share * (1 - share) / tosses + (_Z_95 / tosses) ** 2 / 4)
    centre, scale = share + _Z_95**2 / (2 * tosses), 1 + _Z_95**2 / tosses
    commonest = pandas.Series(truth).value_counts(normalize=True).max()
    columns = {
        "pooled": share,
        "low": ((centre - spread) / scale).clip(0, 1),
        "high": ((centre + spread) / scale).clip(0, 1),
        "chance": [commonest, 1 / len(counts), 1 / len(counts), 0.5],
    }
    return pandas.DataFrame(columns, METRICS)


def errors(truth: Floats, predicted: Floats, weights: Any = None) -> Any:
    """The `ERRORS`, as (2, ...) for (..., samples) of `weights`."""
    weights = np.ones(len(truth)) if weights is None else weights
    shares, centred = weights / weights.sum(axis=-1, keepdims=True), truth - truth.mean()
    variance = shares @ centred**2 - (shares @ centred) ** 2
    with np.errstate(all="ignore"):
        explained = 1 - shares @ (truth - predicted) ** 2 / variance
    return np.array(
        [
            np.where(variance > 1e-12 * centred.var(), explained, np.nan),
            shares @ abs(truth - predicted),
        ]
    )


def errors_with_intervals(
    truth: Floats, predicted: Floats, baseline: Floats, units: NDArray[Any]
) -> Any:
    """The 95% intervals are of a bootstrap over the independent `units`.

    Chance is the score of the `baseline`, which always answers the mean of its training set.
    """
    owners, random = pandas.factorize(units)[0], np.random.default_rng(0)
    count = owners.max() + 1
    draws = (
        np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES)
    )
    low, high = np.nanpercentile(
        [errors(truth, predicted, own[owners]) for own in draws], [2.5, 97.5], axis=0
    )
    columns = {
        "pooled": errors(truth, predicted),
        "low": low,
        "high": high,
        "chance": errors(truth, baseline),
    }
    return pandas.DataFrame(columns, ERRORS)
