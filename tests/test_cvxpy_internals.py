"""What models/cvxpy_internals.py takes for granted. If CVXPY changes, the test that fails says which part broke."""

import cvxpy as cp
import numpy as np
from pytest import approx

from svm_qp.models.cvxpy_internals import (
    PlusQuadratic,
    affine_form,
    contains,
    infeasibility_evidence,
    lower_bound,
    mark_solved,
    renumber,
    run_clarabel,
    set_unchecked,
    store_values,
    swapped,
)


def test_clarabel_can_be_run_on_compiled_data_and_cvxpy_unpacks_its_result():
    x = cp.Variable(3000)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - 2)), [cap := x <= 1, cp.norm2(x[:2]) <= 9, cp.exp(x[0]) <= 9])
    data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts={})
    problem.unpack_results(run_clarabel(data, {}, np.inf), chain, inverse)
    assert problem.value == approx(3000) and cap.dual_value == approx(np.full(3000, 2), rel=1e-4)


def test_a_problem_takes_a_solution_that_was_found_elsewhere():
    x = cp.Variable()
    problem = cp.Problem(cp.Minimize(x), [floor := x >= 4])
    store_values({x: np.float64(4)}, {floor: 1.0})
    mark_solved(problem)
    assert (problem.status, problem.value, x.value, floor.dual_value) == ("optimal", 4, 4, 1)


def test_a_variables_columns_can_be_found_in_compiled_data():
    other, v = cp.Variable(4), cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(other - 1) + cp.abs(v[0])), [v[1] <= 1])
    best, own = PlusQuadratic(problem, v).solve(np.array([[2.0, 1], [1, 2]]), np.array([-8.0, -9]), {}, np.inf)
    assert best == approx([3, 1], abs=1e-5) and own == approx(3, abs=1e-4)


def test_clarabels_multipliers_give_a_lower_bound():
    x = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) + 5), [x >= [1, -3]])
    rough = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-2)
    assert 5.9 < lower_bound(problem, rough, np.inf) < 6 < problem.value
    assert lower_bound(cp.Problem(cp.Minimize(x[0]), [x >= 1, x <= 0]), {}, np.inf) == -np.inf


def test_compiled_constraints_are_b_minus_ax_in_cones_with_the_equations_first():
    x = cp.Variable()
    A, b, cones, z = infeasibility_evidence(cp.Problem(cp.Minimize(0), [x <= 1, x == 3]), np.inf)
    assert (cones.zero, cones.nonneg, cones.soc) == (1, 1, []) and b / A.toarray().ravel() == approx([3, 1])
    assert A.T @ z == approx([0], abs=1e-6) and b @ z < 0


def test_an_expression_can_be_rebuilt_on_other_nodes_and_indexing_keeps_a_sum_whole():
    x, other = cp.Variable(2), cp.Variable(2, nonneg=True)
    total = x + 1
    term = cp.norm1(total[:] + 2) <= 9
    set_unchecked(other, np.array([-1e-3, 5]))
    assert contains(term, total) and swapped(term, {id(total): other}).expr.value == approx(-1e-3)


def test_the_matrices_of_affine_expressions():
    x, unused = cp.Variable(3), cp.Variable(2)
    (slopes, none), constant = affine_form([cp.cumsum(x + 1), cp.Parameter(value=2) * x[1] - 5], [x, unused])
    assert slopes.toarray().tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 2, 0]] and none.nnz == 0
    assert constant.tolist() == [1, 2, 3, -5]


def test_renumbered_terms_compile_again():
    x = cp.Variable()
    terms = [cp.Minimize(x), x >= 4]
    cp.Problem(terms[0], terms[1:]).solve()
    before = x.id
    renumber(terms)
    assert x.id != before and cp.Problem(terms[0], terms[1:]).solve() == approx(4)


def test_a_swap_keeps_what_it_does_not_touch():
    x, other = cp.Variable(), cp.Variable()
    untouched = 2 * x
    assert contains(swapped(cp.abs(untouched) + other, {id(other): cp.Constant(1)}), untouched)
