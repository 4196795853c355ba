"""A model's terms, moved to the variables of another model with the same rows."""

from typing import Any

from svm_qp.models.cvxpy_internals import swapped
from svm_qp.models.new_rows import places_of, symbols_in, through_the_scores, with_new_rows
from svm_qp.models.terms.setting import convex_under
from svm_qp.problem import BaseProblem


def restated(old: Any, problem: BaseProblem) -> Any:
    """On this problem, which may have another C or ν. With a kernel, any rows given to f are added to its own."""
    symbols, n = symbols_in(old._terms.values()), problem.n
    if problem is old.problem and not symbols:
        return old
    if problem.kernel.reads_rows:
        new = type(old)(with_new_rows(problem, symbols))
        at_new_rows = [new._scores[place] for place in places_of(symbols, n)]
    else:
        uses_b = old._uses(old.b)
        new = type(old)(convex_under(problem, uses_b, uses_rows=True) if symbols else problem)
        at_new_rows = [through_the_scores(new, symbol.rows, uses_b) for symbol in symbols]

    swaps = {id(ours): theirs for ours, theirs in zip(old._variables(), new._variables(), strict=True)}
    swaps |= {id(symbol): f for symbol, f in zip(symbols, at_new_rows, strict=True)}
    swaps[id(old._scores)] = new._scores[:n]
    if new.problem.n > n:
        swaps |= {id(ours): theirs[:n] for ours, theirs in zip(old._slacks, new._slacks, strict=True)}
    new = new.subject_to(**{key: swapped(term, swaps) for key, term in old._added.items()})
    new._lists = old._lists
    return new.penalize(**{name: swapped(term, swaps) for name, term in old._penalties.items()})
