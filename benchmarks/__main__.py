"""Run the benchmarks, print their tables, and write them with a plot to benchmarks/results/."""

import argparse
import json
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

from benchmarks import accuracy, chunks, constraints, family, shipping, small, speed, tuning
from benchmarks.calls import calls
from benchmarks.chart import draw
from benchmarks.measure import markdown

SECTIONS = [
    *(accuracy.published, accuracy.agreement),
    *(speed.rbf, speed.many_free, speed.unseen, speed.linear, speed.wide, speed.size, speed.small),
    *(constraints.constraints, constraints.constraints_sparse, constraints.constraints_rbf),
    *(speed.path, speed.linear_fit, speed.estimator, small.small_fits, speed.refusal, small.start, calls),
    *(family.family_rbf, family.family_linear, family.family_linear_fit, family.family_size),
    *(tuning.search, tuning.search_regression, tuning.search_coarse, tuning.leave_one_out, tuning.exact_path),
    *(shipping.shipping, chunks.larger_than_memory),
]


def main():
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of LIBSVM files; without it, the data is synthetic")
    parser.add_argument("only", nargs="*", help=f"some of: {' '.join(sections)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(sections):
        parser.error(f"unknown sections: {' '.join(unknown)}")
    warnings.filterwarnings("ignore", category=ConvergenceWarning)

    results = Path(__file__).parent / "results"
    results.mkdir(exist_ok=True)
    tables = {}
    for name in arguments.only or sections:
        if name == "published" and arguments.data is None:
            print("The published results need --data.\n")
            continue
        tables[name] = list(sections[name](arguments.data))
        text = markdown(sections[name].__doc__, tables[name])
        print(text, flush=True)
        (results / f"{name}.md").write_text(text, encoding="utf-8")
        (results / f"{name}.json").write_text(json.dumps(tables[name], default=bool))
    draw(results)
    if not all(row.get("matches", row.get("agree", True)) for rows in tables.values() for row in rows):
        raise SystemExit("A result does not match.")


if __name__ == "__main__":
    main()
