"""The examples in the README and the manual run, and their links lead somewhere."""

import importlib
import operator
import re
import sys
import types
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A line that ends in `# -> value` must have that repr."""
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for code in examples(page):
        code = re.sub(
            r"^(\S.*?)\s+# -> (.*)$", lambda m: f"assert (_ := repr({m[1]})) == {m[2]!r}, _", code, flags=re.M
        )
        exec(compile(code, str(page), "exec"), vars(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_names_exist(page):
    missing = []
    for package, path in re.findall(r"`(sl|protocols)\.([\w.]*\w)", page.read_text(encoding="utf-8")):
        try:
            operator.attrgetter(path)(importlib.import_module("streamlb" if package == "sl" else package))
        except AttributeError:
            missing.append(f"{package}.{path}")
    assert missing == []
