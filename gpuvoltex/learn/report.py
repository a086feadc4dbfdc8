"""The page of an evaluation."""

import io
from collections.abc import Iterator
from html import escape
from typing import Any

import pandas

from gpuvoltex.core.cautions import listed
from gpuvoltex.core.pages import head, image
from gpuvoltex.learn import plots
from gpuvoltex.learn.methods import methods
from gpuvoltex.learn.results import Evaluation

_STYLE = """body { max-width: 62em; overflow-wrap: anywhere }
table { border-collapse: collapse } th, td { padding: .2em .9em; border-bottom: 1px solid #ddd }
thead th { max-width: 11em } td, thead th { text-align: right }
tbody th { text-align: left; font-weight: normal }
figure { display: inline-block; vertical-align: top; margin: 1em 1em 0 0; max-width: 29em }
img { max-width: 100% } figcaption { color: #444 } .caution { color: #a00000 }
"""
_NAMES = {
    "auc": "area under the ROC curve",
    "r2": "R²",
    "mean_absolute_error": "mean absolute error",
}
_COLUMNS = {
    "pooled": "held out",
    "low": "95% from",
    "high": "to",
    "weight": "mean weight",
    "chosen": "share of splits that chose it",
    "explained": "share of its variance that the target explains",
}
_FEW_UNITS, _FEW_FOR_NUMBERS, _MOST_FEATURES = 10, 30, 15


def page(found: Evaluation) -> Iterator[str]:
    yield head("gpuvoltex report", _STYLE)
    yield f"<h1>How the model does on samples that it never saw</h1><p>{_verdict(found)}</p>\n"
    for caution in _cautions(found):
        yield f'<p class="caution">{escape(caution)}</p>\n'
    yield _table(found.summary.drop(columns=["mean", "std"]).rename(_NAMES))
    notes = ". ".join(map(_capitalised, (*found.notes, found.method)))
    yield f"<p>{escape(notes)}.</p>\n"
    for figure, caption in _pictures(found):
        figure.savefig(png := io.BytesIO(), format="png", dpi=130)
        picture = image(png.getvalue(), caption)
        yield f"<figure>{picture}<figcaption>{caption}</figcaption></figure>\n"
    if len(ranked := found.importances):
        chosen = ranked[ranked["chosen"] > 0] if "chosen" in ranked else ranked
        yield "<h2>The features that matter</h2>"
        yield _table(chosen.head(_MOST_FEATURES)) if len(chosen) else "<p>The model chose none.</p>"
        yield f"<p>{escape(_about_weights(found))} " if "weight" in ranked else "<p>"
        yield (
            "Features come in near copies, so one may stand in for another. Among many, some"
            " go with the target by chance alone; only the held-out scores are evidence.</p>\n"
        )
    text, cited = methods(found)
    yield f"<h2>Methods</h2><p>{escape(text)}</p>\n"
    yield f"<ol>{''.join(f'<li>{escape(work)}</li>' for work in cited)}</ol>\n"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _verdict(found: Evaluation) -> str:
    name = "r2" if found.is_numeric else "auc"
    score = found.summary.loc[name]
    interval = f"a 95% interval from {score.low:.2f} to {score.high:.2f}"
    stated = f"The {_NAMES[name]} is {score.pooled:.2f}, with {interval}."
    if score.low > max(score.chance, 0):
        return f"{stated} That is better than chance."
    return f"{stated} <strong>This does not show that the model is better than chance.</strong>"


def _about_weights(found: Evaluation) -> str:
    classes = found.predictions.attrs["classes"]
    if len(classes) > 2:
        return "A weight is the largest in size that the feature has for any class."
    outcome = f'the chance of "{classes[1]}"' if classes else "the prediction"
    return f"A feature with a positive weight raises {outcome}."


def _cautions(found: Evaluation) -> Iterator[str]:
    units = pandas.Series(found.groups)
    if found.is_numeric and units.nunique() < _FEW_FOR_NUMBERS:
        yield f"With only {units.nunique()} independent samples, the intervals may be too narrow."
    counts = pandas.Series() if found.is_numeric else units.groupby(found.labels).nunique()
    if few := [f'"{name}" has {count}' for name, count in counts.items() if count < _FEW_UNITS]:
        yield f"Some classes have too few independent samples for a firm result: {listed(few)}."
    if found.features is not None and (
        constant := list(found.features.columns[found.features.nunique() < 2])
    ):
        yield f"These features are the same in every sample: {listed(constant, 5)}."


def _pictures(found: Evaluation) -> Iterator[tuple[Any, str]]:
    predictions = found.predictions
    if found.is_numeric:
        yield (
            plots.agreement_picture(predictions),
            "Each sample's held-out prediction. A perfect model would lie on the dashed line.",
        )
        return
    yield (
        plots.roc_picture(predictions),
        "The ROC curve of a class against the rest. Chance lies on the dashed line.",
    )
    scores = predictions.filter(regex="^score_")
    if ((scores >= 0) & (scores <= 1)).all(axis=None):
        yield (
            plots.calibration_picture(predictions),
            "Calibration. Probabilities that can be taken at their word lie on the dashed line.",
        )
    yield found.plot_confusion(), "The confusion matrix, counted over all splits."


def _table(frame: Any) -> str:
    return frame.rename(columns=_COLUMNS).to_html(
        border=0, float_format="{:#.3g}".format, na_rep="-", escape=True
    )
