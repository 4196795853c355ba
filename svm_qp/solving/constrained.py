"""The methods that work on all rows, under the user's affine constraints."""

from functools import partial

from svm_qp.certificate import Space
from svm_qp.methods.constrained_step import ConstrainedStep
from svm_qp.methods.interior import interior_guess
from svm_qp.methods.method import Goal, Guess, Method, Review, accept
from svm_qp.methods.newton import newton
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.as_pieces import AsPieces
from svm_qp.solving.state import State


def under_constraints(method: Method, name: str, state: State, clips_w: bool) -> Method:
    """Newton's method takes each step under the constraints. The others take them as further pieces, but for
    the bounds on w, if the method `clips_w` to those."""
    constraints = state.constraints
    assert constraints is not None

    def with_constrained_steps(pieces: Pieces, space: Space, goal: Goal, start: Point | None, review: Review) -> Guess:
        step = ConstrainedStep(constraints)
        point, is_close = newton(pieces, space, goal, start, accept, step)
        review(point := point._replace(multipliers=step.multipliers))
        return Guess(point, is_close)

    def with_more_pieces(pieces: Pieces, space: Space, goal: Goal, start: Point | None, review: Review) -> Guess:
        if start is None and pieces.sums.any() and method is not interior_guess:  # Only finite boxes can share a sum.
            start = method(pieces, space, goal, None, accept).point
        if start is not None:  # which gives it the constraints' residuals
            start = state.incumbent.offer(start, state.guessed_by or name)
        more = AsPieces(pieces, constraints, clips_w)
        run = method if more.bounds is None else partial(method, bounds=more.bounds.limits)  # type: ignore[call-arg]

        def review_restored(point: Point) -> Point | None:
            exact = review(more.restored(point))
            return exact and more.extended(exact)

        point, is_close = run(more.pieces, more.space, goal, start and more.extended(start), review_restored)
        return Guess(more.restored(point), is_close)

    return with_constrained_steps if method is newton else with_more_pieces
