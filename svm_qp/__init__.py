"""The soft-margin SVM as CVXPY models, with a certificate on every answer.

State a `Problem`, solve it with `solve_primal` or `solve_dual`, and check the two with `compare`. Add constraints of
your own to a `Primal`. In scikit-learn's tools, use `SVC`, `SVR` and the other estimators. Each name has its own help.

Examples
--------
>>> import svm_qp as sq
>>> problem = sq.Problem(*sq.datasets.overlapping(), C=1)
>>> sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).verdict
'The models agree'
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
