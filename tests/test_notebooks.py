"""The course runs from top to bottom, its solutions pass their checks, and it reads well without a kernel."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow
FOLDER = ROOT / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

# A widget swallows errors, so its function is called directly.
MOVE_SLIDERS = """
for control in {name}.widget.kwargs_widgets:
    for value in getattr(control, "options", None) or (control.min, control.max):
        {name}(**{name}.widget.kwargs | {{control.description: value}})
        plt.close("all")
"""


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def faults(shown):
    return [output for output in shown if output["output_type"] == "error" or output.get("name") == "stderr"]


def kinds(cell):
    """What a cell shows, apart from the values."""
    return [output.get("name") or sorted(output["data"]) for output in cell.outputs]


def execute(notebook, folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    shutil.copy(FOLDER / "course.mplstyle", folder)
    with tempfile.TemporaryDirectory() as sockets:  # a socket's path must be short
        local = {} if os.name == "nt" else {"transport": "ipc", "ip": f"{sockets}/kernel"}
        resources = {"metadata": {"path": folder}}
        config = Config(KernelManager=local)
        client = NotebookClient(notebook, timeout=180, coalesce_streams=True, resources=resources, config=config)
        client.comm_open_handlers.clear()  # a client that answers widgets was seen to stall until its timeout
        client.execute()


def test_the_index_lists_every_notebook():
    listed = re.findall(r"\]\(([^)]+\.ipynb)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert listed == [path.name for path in NOTEBOOKS]
    assert len(listed) == 12


@each_notebook
def test_the_saved_notebook_reads_without_a_kernel(path):
    text, notebook = path.read_text(encoding="utf-8"), nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert sum("image/png" in output.get("data", {}) for output in outputs(code)) >= 2
    assert not faults(outputs(code))
    assert path.stat().st_size < 300_000
    assert "vnd.jupyter.widget" not in text, "clear the output of each slider, and save no widget state"
    text = re.sub(r'"image/png": ".*"', "", text)  # base64 can spell a path by chance
    assert not re.findall(r"/(?:tmp|home|root|Users|usr|opt|var|work)/[\w.]+/|site-packages|\b[A-Z]:\\\\", text)


@each_notebook
def test_links_lead_to_files(path):
    cells = nbformat.read(path, as_version=4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert links
    assert [link for link in links if not (FOLDER / link).exists()] == []


@each_notebook
def test_it_runs_and_its_solutions_pass_their_checks(path, tmp_path, monkeypatch):
    saved, notebook = (nbformat.read(path, as_version=4) for _ in range(2))
    (slider,), checks = tagged(notebook, "slider"), tagged(notebook, "check")
    function = next(filter(None, re.search(r"interact\((\w+),|def (\w+)", slider.source).groups()))
    added = [nbformat.v4.new_code_cell(MOVE_SLIDERS.format(name=function))]
    for solution, check in zip(tagged(notebook, "solution"), checks, strict=True):
        (source,) = re.findall(r"```python\n(.*?)```", solution.source, re.DOTALL)
        added.append(nbformat.v4.new_code_cell(f"{source}\n{check.source}"))
    notebook.cells += added

    execute(notebook, tmp_path, monkeypatch)

    assert not faults(outputs(notebook.cells))
    assert len(checks) in (2, 3)
    assert [output.text for output in outputs(checks)] == ["Not answered yet.\n"] * len(checks)
    assert [[output.get("text") for output in cell.outputs] for cell in added[1:]] == [["Correct.\n"]] * len(checks)
    for old, new in zip(saved.cells, notebook.cells, strict=False):
        if old.cell_type == "code" and new is not slider:
            assert kinds(old) == kinds(new), f"run the notebook and save it; this cell is stale:\n{old.source}"
