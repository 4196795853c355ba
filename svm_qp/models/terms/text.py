"""A term as a person would write it: with the columns' names, the parameters' values, and no long array spelled out."""

import re
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.models.terms.terms import is_equation, is_inequality
from svm_qp.support.report import listed

MOST_SHOWN = 6  # numbers or names
OPERATORS = {"MulExpression": "@", "multiply": "*", "DivExpression": "/"}
UNSEEN = ("Promote", "broadcast_to", "reshape")  # CVXPY adds these by itself.


def text_of(term: Any, model: Any) -> str:
    text = _Printer(model).text(term)
    values = [f"{parameter.name()} = {_numbers(parameter.value)}" for parameter in term.parameters()]
    return f"{text}, with {listed(values)}" if values else text


class _Printer:
    def __init__(self, model: Any):
        self.model = model

    def text(self, node: Any) -> str:
        kind, args = type(node).__name__, node.args
        if node is self.model._scores:
            return "scores"
        if isinstance(node, cp.Constant):
            return _numbers(node.value)
        if not args:
            return node.name()
        if is_equation(node):
            return f"{self.text(args[0])} == {self.text(args[1])}"
        if is_inequality(node):  # CVXPY holds a >= t as t <= a.
            left, right = map(self.text, args)
            return f"{right} >= {left}" if args[0].is_constant() else f"{left} <= {right}"
        if kind in UNSEEN:
            return self.text(args[0])
        if kind == "AddExpression":
            return " + ".join(map(self.text, args)).replace("+ -", "- ")
        if kind == "NegExpression":
            return f"-{self._bracketed(args[0])}"
        if kind in OPERATORS:
            return f" {OPERATORS[kind]} ".join(map(self._bracketed, args))
        if kind in ("index", "special_index"):
            return self._bracketed(args[0]) + self._selection(node)
        return self._call(node)

    def _bracketed(self, node: Any) -> str:
        kind = type(node).__name__
        if kind in UNSEEN:
            return self._bracketed(node.args[0])
        return f"({self.text(node)})" if kind == "AddExpression" and node is not self.model._scores else self.text(node)

    def _selection(self, node: Any) -> str:
        whole, columns = node.args[0], self.model.problem.columns
        places = np.ravel(node.numeric([np.arange(whole.size).reshape(whole.shape)]))
        is_run = (np.diff(places) == 1).all()
        if is_run and len(places) == whole.size and not (whole is self.model._w and columns):
            return ""
        if len(places) > MOST_SHOWN:
            return f"[{places[0]}:{places[-1] + 1}]" if is_run else f"[{len(places):,} of {whole.size:,}]"
        picked = [columns[place] for place in places] if whole is self.model._w and columns else places.tolist()
        return f"[{picked if node.shape else picked[0]!r}]"

    def _call(self, node: Any) -> str:
        name, args = re.sub("Approx$", "", type(node).__name__), [self.text(argument) for argument in node.args]
        if name == "quad_over_lin" and args[1] == "1":
            name, args = "sum_squares", args[:1]
        elif name == "Pnorm":
            name, args = "norm", [*args, f"{float(node.original_p):g}"]
        elif name.lower() == "power":
            args.append(_numbers(node.p.value))
        if getattr(node, "axis", None) is not None:
            args.append(f"axis={node.axis}")
        return f"{name.lower() if name[1:].islower() else name}({', '.join(args)})"


def _numbers(value: Any) -> str:
    if sparse.issparse(value) or np.size(value) > MOST_SHOWN:
        return f"<{' x '.join(f'{side:,}' for side in value.shape)} numbers>"
    return np.array2string(np.asarray(value), separator=", ", formatter={"all": "{:.10g}".format}).replace("\n", "")
