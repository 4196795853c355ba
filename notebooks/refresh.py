"""Run the notebooks and store their outputs: all of them, or those named on the command line."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

FOLDER = Path(__file__).resolve().parent
NOTEBOOKS = sorted(FOLDER.glob("[0-9]*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook: nbformat.NotebookNode, skip: str = "skip-execution") -> None:
    """Run the cells in a new kernel, all but those tagged `skip`, and raise on the first error."""
    with TemporaryDirectory() as scratch:
        # Socket files, where the system has them, open no port for parallel runs to race over.
        channel = {"transport": "ipc", "ip": f"{scratch}/kernel"} if os.name == "posix" else {}
        client = NotebookClient(
            notebook,
            config=Config(KernelManager=channel),
            resources={"metadata": {"path": scratch}},
            skip_cells_with_tag=skip,
            timeout=120,
            record_timing=False,
            coalesce_streams=True,
        )
        # nbclient's stand-in for an Output widget fails at random. Without it, a widget's output goes to its cell.
        client.comm_open_handlers = {}
        client.execute()
    # A stored widget has no kernel behind it, and would open as an error. A slow solve's progress bar is one too.
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if WIDGET not in output.get("data", {})]


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    execute(notebook, skip="sliders")
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or NOTEBOOKS:
        refresh(path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
