"""A pytest plugin that puts our estimators in scikit-learn's place, and records how the tests that use them end."""

import json
import os
from pathlib import Path

import pytest
from sklearn import svm

import svm_qp as sq

used, outcomes = set(), {}


def _noting_use(kind):
    def new(cls, *_, **__):
        used.add(kind.__name__)
        return object.__new__(cls)

    kind.__new__ = new
    return kind


for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
    setattr(svm, name, _noting_use(getattr(sq, name)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    parameters = getattr(getattr(item, "callspec", None), "params", {}).values()
    ours = used | {type(value).__name__ for value in parameters if type(value).__module__.startswith("svm_qp")}
    if call.when == "call" and ours:
        cause = str(call.excinfo.value).strip()[:200] if call.excinfo else ""
        outcomes[item.name] = {"passed": report.passed, "uses": sorted(ours), "cause": cause}
    used.clear()
    return report


def pytest_sessionfinish():
    Path(os.environ["OUTCOMES"]).write_text(json.dumps(outcomes))
