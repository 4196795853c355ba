"""The lessons run, and their prose tells the truth about their outputs.

A result in the prose is written in bold, and must be a rounding of a number that the last code before it
printed. The code in a folded answer is run too. Any other number outside a formula must be a single digit.
"""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from notebooks.refresh import FOLDER, NOTEBOOKS, execute

NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"
ANSWER_CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
NOT_PROSE = re.compile(r"```.*?```|`.*?`|\$\$.*?\$\$|\$.*?\$|\]\(.*?\)|example \d\.\d", re.DOTALL)
# There is no browser to drag the sliders, so call their function at every combination of their ends.
MOVE_SLIDERS = """
from itertools import product

ends = [(slider.base**slider.min, slider.base**slider.max) for slider in sliders.kwargs_widgets]
for setting in product(*ends):
    sliders.f(*setting)
"""

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def printed(cell):
    texts = [output.get("text") or output.get("data", {}).get("text/plain", "") for output in cell.outputs]
    return "\n".join(text for text in texts if not text.startswith("<Figure"))


def untrue_numbers(cells):
    untrue, shown = [], []
    for cell in cells:
        if cell.cell_type == "code":
            shown = [float(number.replace(",", "")) for number in re.findall(NUMBER, printed(cell))] or shown
            continue
        prose = NOT_PROSE.sub("", cell.source).replace("−", "-")
        for quoted in re.findall(rf"\*\*({NUMBER})\*\*", prose):
            half_unit = 0.5001 * 10.0 ** -len(quoted.partition(".")[2])
            if not any(abs(value - float(quoted.replace(",", ""))) <= half_unit for value in shown):
                untrue.append(f"{quoted} is not among {shown}")
        unmarked = re.findall(NUMBER, re.sub(rf"\*\*{NUMBER}\*\*", "", prose))
        untrue += [f"{number} is not in bold, so nothing checks it" for number in unmarked if len(number) > 1]
    return untrue


def with_answers_and_sliders_run(cells):
    for cell in cells:
        if cell.cell_type == "markdown":
            yield from map(new_code_cell, ANSWER_CODE.findall(cell.source))
        yield cell
        if "sliders" in cell.metadata.get("tags", []):
            yield new_code_cell(MOVE_SLIDERS)


def complaints(cells):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]


@each_notebook
def test_runs_cleanly_and_the_prose_matches_the_fresh_outputs(path):
    notebook = read(path)
    notebook.cells = list(with_answers_and_sliders_run(notebook.cells))
    execute(notebook)
    assert complaints(notebook.cells) == []
    assert untrue_numbers(notebook.cells) == []


@each_notebook
def test_stored_outputs_are_whole_clean_and_match_the_prose(path):
    notebook = read(path)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and "tags" not in cell.metadata]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1)), "run `make notebooks`"
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)
    assert complaints(code) == []
    assert not any("execution" in cell.metadata for cell in code)
    assert not re.search(r"site-packages|(?<!\w)/\w+/\w+/|\w:\\", "\n".join(map(printed, code)))
    assert "vnd.jupyter.widget" not in path.read_text(encoding="utf-8")
    assert untrue_numbers([cell for cell in notebook.cells if not ANSWER_CODE.search(cell.source)]) == []


@each_notebook
def test_has_the_parts_of_a_lesson_and_its_links_lead_somewhere(path):
    prose = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    assert "## What to notice" in prose
    assert prose.count("**Exercise") == prose.count("<details>") == prose.count("</details>") in (2, 3)
    assert [link for link in re.findall(r"\]\((.*?)\)", prose) if not (FOLDER / link).exists()] == []


def test_nine_small_notebooks_are_listed_in_their_readme():
    readme = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert len(NOTEBOOKS) == 9
    assert all(path.name in readme for path in NOTEBOOKS)
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 3_000_000


@pytest.mark.parametrize(
    ("prose", "is_true"),
    [
        ("The width is **2.11** and b is **−0.5**, as in lesson 3, with $C = 10$.", True),
        ("The width is **2.12**.", False),
        ("b is **0.5**.", False),
        ("The width is 2.11.", False),
    ],
)
def test_the_check_on_the_prose_can_fail(prose, is_true):
    code = new_code_cell(outputs=[new_output("stream", text="width 2.108, b = -0.547")])
    assert (untrue_numbers([code, new_markdown_cell(prose)]) == []) == is_true
