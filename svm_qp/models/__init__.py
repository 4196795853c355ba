"""The CVXPY models. No other part of the package imports CVXPY."""
