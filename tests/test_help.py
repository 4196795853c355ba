"""Every public name answers in help(): with all its arguments, what it returns and raises, and an example that runs."""

import dataclasses
import doctest
import inspect
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
from numpydoc.docscrape import NumpyDocString

import svm_qp as sq
from docs.reference import PAGE, PUBLIC, function_of, is_made_by_users, members_of, reference

CLASSES = {name: kind for name, kind in PUBLIC.items() if inspect.isclass(kind)}
MEMBERS = {f"{name}.{label}": member for name, kind in CLASSES.items() for label, member in members_of(kind).items()}
METHODS = {function_of(member): name for name, member in reversed(MEMBERS.items()) if callable(member)}
CALLABLES = PUBLIC | {name: MEMBERS[name] for name in METHODS.values()}
MODULES = {"svm_qp": sq, "plot": sq.plot, "datasets": sq.datasets}


def names_in(doc, section):
    return [name.lstrip("*") for entry in doc[section] for name in entry.name.split(", ")]


def test_the_reference_has_every_public_name_and_is_up_to_date():
    assert {name.partition(".")[0] for name in PUBLIC} == set(sq.__all__)
    assert PAGE.read_text("utf-8") == reference(), "run `make docs`"


@pytest.mark.parametrize("name", CALLABLES)
def test_arguments_results_and_errors_are_described(name):
    documented = CALLABLES[name]
    doc, is_class = NumpyDocString(documented.__doc__), inspect.isclass(documented)
    assert doc["Summary"] and "As in `" not in documented.__doc__
    assert all(entry.desc for section in ("Parameters", "Attributes", "Returns", "Raises") for entry in doc[section])
    if is_made_by_users(documented):
        signature = inspect.signature(documented.__init__ if is_class else documented)
        assert names_in(doc, "Parameters") == [each for each in signature.parameters if each != "self"]
        assert bool(doc["Returns"]) == (signature.return_annotation not in (None, signature.empty))
        for entry in doc["Parameters"]:
            if default := entry.type.partition("default=")[2]:
                assert eval(default, {"nan": "nan", **vars(sq.kernels)}) in as_stated(signature, entry.name)
    cannot_fail = hasattr(documented, "fit") or name == "datasets.breast_cancer"  # An estimator's errors come from fit.
    if name in PUBLIC and doc["Parameters"] and not cannot_fail:
        assert doc["Raises"]


def as_stated(signature, name):
    default = signature.parameters[name].default
    return default, repr(default)


@pytest.mark.parametrize("name", CLASSES)
def test_every_field_and_property_is_described(name):
    kind = CLASSES[name]
    doc = NumpyDocString(kind.__doc__)
    kinds = [kind, *kind.__subclasses__()] if kind is sq.Solution else [kind] * dataclasses.is_dataclass(kind)
    fields = {field.name for each in kinds for field in dataclasses.fields(each) if not field.name.startswith("_")}
    assert fields <= {*names_in(doc, "Attributes"), *names_in(doc, "Parameters")}
    assert [label for label, member in members_of(kind).items() if not member.__doc__] == []


@pytest.mark.filterwarnings("ignore:The best point")
@pytest.mark.parametrize("name", [name for name, kind in CLASSES.items() if hasattr(kind, "fit")])
def test_an_estimator_has_the_attributes_that_it_lists(name):
    X, y = sq.datasets.breast_cancer()
    fitted = CLASSES[name]().fit(X[::7], 1 * (y[::7] == "benign"))
    assert all(hasattr(fitted, each) for each in names_in(NumpyDocString(fitted.__doc__), "Attributes"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", CALLABLES | MODULES)
def test_the_example_runs_and_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest((CALLABLES | MODULES)[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    plt.close("all")
    assert attempted > 1 and not failed


def test_the_package_works_with_docstrings_stripped():
    subprocess.run([sys.executable, "-OO", "-c", "from svm_qp import NuProblem, solve_dual"], check=True)
