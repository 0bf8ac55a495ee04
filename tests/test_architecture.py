"""Imports run one way and form no circle, folders stay small, and numba's private API stays in one folder."""

import ast
import collections
import graphlib
import importlib.util
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [f"streamlb.{name}" for name in ("model", "problems", "estimators", "theory", "results", "presentation")]
LAYERS += ["streamlb.experiments", "streamlb.scikit", "protocols", "streamlb.studies", "streamlb.cli"]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("streamlb", "protocols")
    for path in (ROOT / package).rglob("*.py")
}


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def imported(module):
    """The dotted names that a module imports, inside functions too."""
    path = FILES[module]
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


IMPORTS = {module: set(imported(module)) for module in FILES}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_no_later_one(layer):
    later, modules = LAYERS[LAYERS.index(layer) + 1 :], [module for module in FILES if within(module, [layer])]
    assert modules
    assert [(module, name) for module in modules for name in IMPORTS[module] if within(name, later)] == []


def test_protocols_imports_only_what_the_layers_below_it_export():
    exported = {
        f"{package}.{alias.asname}"
        for package in LAYERS[:3]
        for node in ast.parse(FILES[package].read_text(encoding="utf-8")).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    used = {name for module in FILES if within(module, ["protocols"]) for name in IMPORTS[module]}
    assert {name for name in used if within(name, ["streamlb"])} - exported == set()


def test_no_imports_form_a_circle():
    """The top of the package is left out, since it names its later layers only for type checkers."""
    graph = {
        module: {name if name in FILES else name.rpartition(".")[0] for name in names} & FILES.keys()
        for module, names in IMPORTS.items()
        if module != "streamlb"
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= graph.keys()


def test_no_folder_is_crowded():
    counts = collections.Counter(path.parent for path in FILES.values())
    assert {folder: count for folder, count in counts.items() if count > 16} == {}


def test_numbas_private_api_is_used_in_one_folder():
    private = ["numba.core", "numba.cpython", "numba.np", "numba.misc", "numba.experimental.jitclass.base", "llvmlite"]
    users = {module for module, names in IMPORTS.items() if any(within(name, private) for name in names)}
    assert users
    assert {module for module in users if not within(module, ["streamlb.model._numba"])} == set()
