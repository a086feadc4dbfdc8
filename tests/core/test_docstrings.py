"""Every public name says what each of its parameters is, and what it returns."""

import inspect

import jedi
import pytest
from numpydoc.docscrape import NumpyDocString

import gpuvoltex as gv

PUBLIC = [getattr(module, name) for module in (gv, gv.datasets) for name in module.__all__]
CALLABLES = [
    item
    for item in PUBLIC
    if inspect.isfunction(item)
    or (inspect.isclass(item) and not issubclass(item, Exception) and item is not gv.Region)
]


@pytest.mark.parametrize("item", CALLABLES, ids=lambda item: item.__name__)
def test_it_describes_its_parameters_and_its_result(item):
    parts, signature = NumpyDocString(inspect.getdoc(item)), inspect.signature(item)
    described = [
        name
        for entry in parts["Parameters"]
        if entry.type and entry.desc
        for name in entry.name.split(", ")
    ]
    assert sorted(described) == sorted(signature.parameters)
    assert bool(parts["Returns"]) == (signature.return_annotation is not None)


def test_an_editor_completes_the_keywords_and_an_error_names_the_class():
    script = jedi.Script(
        "import gpuvoltex as gv\ngv.FusedTexture(", environment=jedi.InterpreterEnvironment()
    )
    assert {f"{name}=" for name in gv.FusedTexture().get_params()} <= {
        c.name for c in script.complete()
    }
    with pytest.raises(TypeError, match=r"^GLCM3D\.__init__"):
        gv.GLCM3D(level=2)


METHODS = "fit transform predict predict_proba decision_function novelty get_feature_names_out"


@pytest.mark.parametrize("kind", [*filter(inspect.isclass, CALLABLES), type(gv.classifier())])
def test_an_estimators_methods_describe_their_parameters_and_results(kind):
    for method in filter(None, (getattr(kind, name, None) for name in METHODS.split())):
        parts = NumpyDocString(inspect.getdoc(method))
        described = [entry.name for entry in parts["Parameters"] if entry.type and entry.desc]
        assert described == list(inspect.signature(method).parameters)[1:], method
        assert parts["Returns"], method
