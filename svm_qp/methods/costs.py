"""Estimates of running time, by which one method gives way to another.

They count rough nanoseconds on two cores, so that a solve takes the same steps on every machine. One kernel value,
or one piece's part in an SMO step, is 1. The constants were fitted on the workloads in benchmarks/.
"""


def survey_cost(pieces: int) -> float:
    """One look at every piece's gradient, with the Python around it."""
    return 1e5 + 20 * pieces


def gradient_update_cost(pieces: int, moved: int, has_w: bool) -> float:
    """Passing a change in some β's on to the gradients of other pieces, through w or by float32 kernel values."""
    return pieces * (50 if has_w else moved / 2)


def factorization_cost(free: int) -> float:
    """Solving the KKT equations of the free pieces once."""
    return free**3 / 20


def pivoting_cost(free: int, pivots: int) -> float:
    """One factorization of the free pieces, and so many pivots after it, beside some 500 other pieces."""
    return free**3 / 50 + pivots * free * (free + 500) / 2


def interior_point_cost(pieces: int, free: int, support: int) -> float:
    """Some ten factorizations of a pool around the free pieces, and the passes over the kernel for its means."""
    pool = min(1.3 * free + 500, pieces + 100)
    return pool**3 / 2 + 30 * pieces * support


def newton_cost(pieces: int, columns: int) -> float:
    """About a hundred passes over the rows, and the Hessians of a shrinking share of them."""
    return 1e7 + pieces * columns * (100 + columns / 8)


def clarabel_cost(pieces: int, entries: int, shorter_side: int, is_sparse: bool) -> float:
    """A linear model through CVXPY. Fill-in makes an entry of sparse rows five times as dear as a dense one."""
    return 2e4 * pieces + 10 * (5 if is_sparse else 1) * entries * shorter_side


def round_cost(pieces: int, shorter_side: int, values: int) -> float:
    """One factorization of a pool, and the certificates on all the values of the rows that go with its round."""
    return pieces * shorter_side**2 + 30 * values
