"""The settings of Sphinx, which builds the manual as a site."""

import inspect
import re
from typing import Any

import gpuvoltex

project, author, release = "gpuvoltex", "The gpuvoltex developers", gpuvoltex.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme, html_title, html_show_copyright = "furo", "gpuvoltex", False
myst_heading_anchors = 3
suppress_warnings = ["misc.highlighting_failure"]
default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,dict,Exception"}
numpydoc_show_class_members = False

_OF_ESTIMATORS = re.compile(
    "fit|transform|predict.*|decision_function|novelty|score|get_feature_names_out|shares_in"
    "|feature_names|features"
)


def _is_internal(app: Any, _kind: str, name: str, member: Any, skip: bool, _options: Any) -> bool:
    """Of an estimator, only the methods that users call are shown."""
    owner = getattr(member, "__qualname__", "").partition(".")[0]
    if inspect.isfunction(member) and owner not in ("Evaluation", "Region"):
        return not (member.__module__.startswith("gpuvoltex") and _OF_ESTIMATORS.fullmatch(name))
    return skip or not (inspect.isfunction(member) or isinstance(member, property))


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _is_internal)
