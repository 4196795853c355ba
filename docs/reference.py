"""Write api.md from the docstrings. `make docs` runs this, and a test fails if the page is out of date."""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from textwrap import dedent
from typing import Any

from numpydoc.docscrape import NumpyDocString

import svm_qp as sq

PAGE = Path(__file__).with_name("api.md")
GROUPS = {
    "Problems": "Problem NuProblem OneClassProblem RegressionProblem NuRegressionProblem QuantileProblem",
    "Kernels": "Kernel Linear RBF Laplacian Polynomial Sigmoid Precomputed Custom",
    "Solving": "solve_primal solve_dual Primal Dual",
    "Results": "Solution Certificate Prices Readout Predictor load",
    "Checking": "compare Comparison certify audit Audit",
    "Estimators": "SVC NuSVC SVR NuSVR QuantileSVR OneClassSVM",
    "Tuning": "SVCCV SVRCV path Path exact_path ExactPath leave_one_out LeaveOneOut",
    "Plots": " ".join(f"plot.{name}" for name in sq.plot.__all__),
    "Data sets": " ".join(f"datasets.{name}" for name in sq.datasets.__all__),
    "Errors": "SVMError InvalidProblemError UnknownNameError InfeasibleError NotCertifiedError",
}
PUBLIC = {name: attrgetter(name)(sq) for names in GROUPS.values() for name in names.split()}
FOR_OUR_OWN_USE = {"trusted", "in_row", "of_chunk", "get_metadata_routing"}
SECTIONS = "Parameters", "Attributes", "Returns", "Raises", "Warns"
IMPORT = ">>> import svm_qp as sq"
INTRODUCTION = """# API reference

This page is made from the docstrings by `make docs`, so `help(sq.Problem)` says the same in Python. Where an
argument is "as in" another name, `help` spells it out. Every example begins with `import svm_qp as sq`.
"""


def members_of(kind: type) -> dict[str, Any]:
    """The methods and properties that svm_qp gives this class, and that are meant for users."""
    if issubclass(kind, sq.Kernel):
        return {"__call__": kind.__call__} if kind is sq.Kernel else {}
    found = {}
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        member = member if isinstance(member, property | cached_property) else getattr(kind, name, None)
        function = function_of(member)
        is_ours = inspect.isfunction(function) and function.__module__.startswith("svm_qp")
        if is_ours and not name.startswith("_") and name not in FOR_OUR_OWN_USE:
            found[name] = member
    return found


def function_of(member: Any) -> Any:
    if isinstance(member, property | cached_property):
        return member.fget if isinstance(member, property) else member.func
    return inspect.unwrap(member)


def as_written(documented: Any) -> NumpyDocString:
    """From the source, in which an argument that several names share is described once."""
    (definition,) = ast.parse(dedent(inspect.getsource(function_of(documented)))).body
    return NumpyDocString(ast.get_docstring(definition))


def is_made_by_users(documented: Any) -> bool:
    """Results and errors are made by svm_qp alone, so their constructors are not shown."""
    if documented in (sq.Linear, sq.Precomputed) or not inspect.isclass(documented):
        return True
    return bool(as_written(documented)["Parameters"])


def heading_of(name: str) -> str:
    return f"class `{name}`" if inspect.isclass(PUBLIC[name]) else f"`{name}`"


def link_to(name: str) -> str:
    return f"[`{name}`](#{re.sub('[`.]', '', heading_of(name)).lower().replace(' ', '-')})"


def markdown(text: str) -> str:
    """A name in single backticks becomes a link, and so does a page of the manual."""

    def convert(found: re.Match[str]) -> str:
        if code := found["code"]:
            return f"`{code}`"
        if name := found["name"]:
            owner = name if name in PUBLIC else name.partition(".")[0]
            return link_to(owner).replace(f"`{owner}`", f"`{name}`")
        return f"[{found['page']}]({found['page']})" if found["page"] else "\\*"

    return re.sub(r"``(?P<code>.+?)``|`(?P<name>.+?)`|docs/(?P<page>\w+\.md)|\*", convert, text)


def prose(lines: list[str]) -> str:
    """An indented paragraph is a formula, and stays as it is."""
    paragraphs = "\n".join(lines).split("\n\n")
    return "\n\n".join(each if each.startswith("    ") else markdown(each) for each in paragraphs)


def signature(name: str, documented: Any) -> str:
    function = documented.__init__ if inspect.isclass(documented) else documented
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return name + str(inspect.Signature(parameters))


def blocks_of(name: str, documented: Any, properties: dict[str, Any]) -> Iterator[str]:
    doc = as_written(documented)
    if is_made_by_users(documented):
        yield f"`{signature(name, documented)}`"
    yield prose([*doc["Summary"], "", *doc["Extended Summary"]]).strip()
    for section in SECTIONS:
        entries = [(entry.name or entry.type, entry.name and entry.type, entry.desc) for entry in doc[section]]
        if section == "Attributes":
            entries += [(label, "", inspect.getdoc(member).split()) for label, member in properties.items()]
        if entries:
            yield f"**{section}**"
            yield "\n".join(
                f"- `{label}`{f' ({kind})' if kind else ''}: {markdown(' '.join(words))}"
                for label, kind, words in entries
            )
    if doc["Notes"]:
        yield prose(doc["Notes"])
    yield "\n".join(["```pycon", *(line for line in doc["Examples"] if line != IMPORT), "```"])


def section_of(name: str, first_owners: dict[Any, str]) -> Iterator[str]:
    """A member that several classes share is described under the first, which `first_owners` records."""
    own, shared = {}, {}
    for label, member in (members_of(PUBLIC[name]) if inspect.isclass(PUBLIC[name]) else {}).items():
        if (owner := first_owners.setdefault(function_of(member), name)) == name:
            own[label] = member
        else:
            shared.setdefault(owner, []).append(f"`{label}`")
    properties = {label: member for label, member in own.items() if not callable(member)}

    yield f"### {heading_of(name)}"
    yield from blocks_of(name, PUBLIC[name], properties)
    for owner, labels in shared.items():
        yield f"As in {link_to(owner)}: {', '.join(labels)}."
    for label in sorted(own.keys() - properties):
        yield f"#### `{name}.{label}`"
        yield from blocks_of(label, own[label], {})


def reference() -> str:
    index = (f"| {group} | {', '.join(map(link_to, names.split()))} |" for group, names in GROUPS.items())
    blocks, first_owners = [INTRODUCTION.strip(), "\n".join(["| group | names |", "|---|---|", *index])], {}
    for group, names in GROUPS.items():
        blocks.append(f"## {group}")
        for name in names.split():
            blocks += section_of(name, first_owners)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
