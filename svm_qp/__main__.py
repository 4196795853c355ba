"""Solve scikit-learn's breast-cancer data in both forms, compare the answers, and save a picture."""

from matplotlib.figure import Figure

import svm_qp as sq

PICTURE = "svm_qp_demo.png"


def main() -> None:
    X, y = sq.datasets.breast_cancer()
    for kernel in (sq.Linear(), sq.RBF(gamma=0.03)):
        problem = sq.Problem(X, y, C=1.0, kernel=kernel)
        primal = sq.solve_primal(problem, solver="CLARABEL")
        dual = sq.solve_dual(problem, solver="CLARABEL")
        print(f"Breast cancer, {problem.n} rows, {kernel}, C = {problem.C:g}\n")
        print(sq.compare(primal, dual), end="\n\n")
        rows = primal.to_frame().groupby(["case", "deviation"], observed=True).head(2).sort_values("margin")
        print(rows.to_string(float_format="{:.4f}".format), end="\n\n")

    try:
        picture().savefig(PICTURE, dpi=105)
    except OSError as error:
        raise SystemExit(
            f"Could not save {PICTURE}: {error.strerror}. Run in a folder that you can write to."
        ) from None
    print(f"Saved a picture of the soft margin as {PICTURE} in the current folder.")


def picture() -> Figure:
    """The two remedies for data that no line separates. A bare Figure needs no display."""
    figure = Figure(figsize=(10.6, 5), layout="compressed")
    slack, kernel = figure.subplots(1, 2)
    X, y = sq.datasets.overlapping(20)
    sq.plot.boundary(sq.solve_primal(sq.Problem(X, y, C=1.0)), slack)
    X, y = sq.datasets.moons(noise=0.2)
    sq.plot.boundary(sq.solve_dual(sq.Problem(X, y, C=10.0, kernel=sq.RBF(gamma=1.0))), kernel)
    slack.set_title("Slack: the primal, linear kernel, C = 1")
    kernel.set_title("Slack and a kernel: the dual, RBF, C = 10")
    return figure


if __name__ == "__main__":
    main()
