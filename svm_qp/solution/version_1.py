"""The reader of format version 1. It has no digest, so an edit is found by certifying the numbers again."""

import math
from typing import Any

import numpy as np

from svm_qp.certificate import LinearSpace, Space, assess
from svm_qp.certificate.choose_space import kernel_space_of
from svm_qp.certificate.linear_space import MonomialSpace
from svm_qp.kernels.gram import arithmetic_for
from svm_qp.support.arrays import EPS

SAME = 1e-8  # relative, and beyond what the rounding bounds allow
LEVEL_ULPS = 2000  # Version 1 summed a given kernel with its level left in, which rounded this much more.


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 2's fields. Version 1 did not record a model's optimal value, or how far it missed."""
    problem = saved["problem"] | {"diagonal_shift": None, "kernel": _upgraded_kernel(saved["problem"]["kernel"])}
    unrecorded = {"objective": math.nan, "w": None, "margins": None, "miss": math.nan}
    readout = saved["readout"] and saved["readout"] | {"form": saved["form"], "solver": saved["solver"]} | unrecorded
    return saved | {"problem": problem, "readout": readout}


def _upgraded_kernel(description: dict[str, Any]) -> dict[str, Any]:
    parts = {name: _upgraded_kernel(part) if isinstance(part, dict) else part for name, part in description.items()}
    return parts | ({"assume_valid": False} if parts["kind"] == "Custom" else {})


def require_consistent(fields: dict[str, Any], has_kernel: bool, has_own_labels: bool) -> None:
    """Raise ValueError unless the saved numbers follow from one another."""
    problem, certificate, alpha, margins = (fields[name] for name in ("problem", "certificate", "alpha", "margins"))
    hinge, (low, high) = np.maximum(1 - margins, 0), fields["b_interval"]
    holds = [
        problem.X.shape[0] == problem.n and (abs(problem.y) == 1).all() and problem.classes.shape == (2,),
        all(fields[name].shape == (problem.n,) for name in ("alpha", "mu", "xi", "margins")),
        (alpha >= 0).all()
        and problem.C > 0
        and (problem.weights >= 0).all()
        and not (fields["b"] < low or high < fields["b"]),
        not (fields["xi"] < hinge - SAME).any(),
        not certificate.dual > certificate.primal + SAME * abs(certificate.primal) or problem.kernel.needs_testing,
        not has_own_labels or problem.classes[0] < problem.classes[1],
    ]
    if not fields["terms"]:
        holds += [np.array_equal(fields["mu"], problem.penalties - alpha), not (fields["xi"] > hinge).any()]
        if fields["monomial_w"] is not None:
            holds.append(np.array_equal(fields["beta"], alpha * problem.y))
    if certificate.holds and not has_kernel:  # The saved margins then stand in for it.
        beta = fields["beta"]
        scores = problem.y * margins - fields["b"]
        holds.append(
            _same(beta @ scores, fields["w_norm"] ** 2, SAME * abs(beta) @ abs(scores) + 2 * certificate.rounding)
        )
    has_penalty = fields["terms"].keys() != fields["prices"].keys()
    if math.isfinite(certificate.primal) and not (has_penalty or problem.is_hard):
        objective = fields["w_norm"] ** 2 / 2 + problem.penalties @ np.maximum(hinge, fields["xi"])
        # P charges for any violation of the user's constraints, which was not saved.
        charge = max(certificate.tol, certificate.relative_gap) * abs(certificate.primal) if fields["terms"] else 0
        holds.append(_same(objective, certificate.primal, 2 * certificate.rounding + charge))
    if not (all(holds) and (not has_kernel or _is_reproduced(fields))):
        raise ValueError("The saved numbers contradict one another.")


def _is_reproduced(fields: dict[str, Any]) -> bool:
    problem, saved, arithmetic = fields["problem"], fields["certificate"], arithmetic_for(fields["problem"].n)
    space: Space
    if problem.is_linear:
        space, coefficients = LinearSpace(problem.X, arithmetic), fields["w"]
    elif fields["monomial_w"] is not None:
        space, coefficients = MonomialSpace(problem.X, problem.kernel, arithmetic), fields["monomial_w"]
    else:
        space, coefficients = kernel_space_of(problem, arithmetic), fields["beta"]
    with np.errstate(all="ignore"):
        f = space.evaluate(coefficients)
        weight = 0 if isinstance(space, LinearSpace) else abs(coefficients).sum()
        of_level = LEVEL_ULPS * EPS * space.origin_length() ** 2 * weight if weight else 0
        scores, error = f.scores.value + (f.constant.value + fields["b"]), 4 * (f.scores.error + f.constant.error)
        if not _same(problem.y * scores, fields["margins"], SAME + error + of_level):
            return False
        if not _same(max(f.squared_norm.value, 0), fields["w_norm"] ** 2, 4 * f.squared_norm.error + of_level * weight):
            return False
    if fields["terms"] or not saved.holds:
        return True
    beta, offsets = fields["alpha"] * problem.y, np.array([fields["b"]])
    found = assess(problem._pieces(), space, beta, coefficients, offsets, saved.tol).certificate
    return _same([found.primal, found.dual], [saved.primal, saved.dual], 2 * (found.rounding + saved.rounding))


def _same(found: Any, saved: Any, rounding: Any) -> bool:
    return bool(np.isclose(found, saved, rtol=SAME, atol=rounding, equal_nan=True).all())
