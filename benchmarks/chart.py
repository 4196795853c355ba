"""One picture of the stored ratios."""

import json

from matplotlib.figure import Figure

PANELS = {
    "rbf": ("ratio", "RBF solve_dual\nagainst scikit-learn or intelex"),
    "linear": ("primal ratio", "Linear solve_primal\nagainst the whole CVXPY model"),
    "linear_fit": ("ratio", "Linear SVC.fit\nagainst LIBLINEAR or ReHLine"),
    "path": ("ratio", "path over 30 values of C\nagainst refitting"),
}


def draw(results):
    figure = Figure((10, 6.5), layout="constrained")
    for ax, (name, (column, title)) in zip(figure.subplots(2, 2).flat, PANELS.items(), strict=True):
        stored = results / f"{name}.json"
        rows = json.loads(stored.read_text()) if stored.exists() else []
        ratios = [row[column] for row in rows]
        colours = ["#0072B2" if ratio >= 1 else "#D55E00" for ratio in ratios]
        ax.bar_label(ax.barh([row["workload"] for row in rows], ratios, color=colours), fmt="%.1f×", padding=3)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(title=title, xlabel="times as fast as the fastest peer")
        ax.margins(x=0.12)
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(results / "speed.png", dpi=90)
