"""Imports run one way."""

import ast
import importlib.util
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [f"streamlb.{name}" for name in ("model", "problems", "estimators", "theory", "experiments")]
LAYERS += ["protocols", "streamlb.cli"]


def imported(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_no_later_one(layer):
    later = tuple(f"{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    sources = list(ROOT.joinpath(*layer.split(".")).rglob("*.py"))
    assert sources
    assert [(path.name, name) for path in sources for name in imported(path) if f"{name}.".startswith(later)] == []
