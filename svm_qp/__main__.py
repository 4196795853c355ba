"""Solve scikit-learn's breast-cancer data in both forms, and compare the answers."""

from sklearn.datasets import load_breast_cancer

import svm_qp as sq


def main() -> None:
    data = load_breast_cancer(as_frame=True)
    X = (data.data - data.data.mean()) / data.data.std(ddof=0)
    y = data.target_names[data.target]

    for kernel in (sq.Linear(), sq.RBF(gamma=0.03)):
        problem = sq.Problem(X, y, C=1.0, kernel=kernel)
        primal = sq.solve_primal(problem, solver="CLARABEL")
        dual = sq.solve_dual(problem, solver="CLARABEL")
        print(f"Breast cancer, {problem.n} rows, {kernel}, C = {problem.C:g}\n")
        print(sq.compare(primal, dual), end="\n\n")
        rows = primal.to_frame().groupby(["case", "deviation"], observed=True).head(2).sort_values("margin")
        print(rows.to_string(float_format="{:.4f}".format), end="\n\n")


if __name__ == "__main__":
    main()
