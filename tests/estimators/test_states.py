"""The fields that each estimator declares for editors are those of its layout."""

import inspect
from typing import get_type_hints

import numpy as np
import pytest

import streamlb as sl

KINDS = [kind for kind in vars(sl).values() if isinstance(kind, type) and issubclass(kind, sl.MemoryBoundedAlgorithm)]
ARGUMENTS = {"k": 4, "sigma": 1.0, "sign": -1, "snr": 1.0, "components": 2}
SHAPES = [(9,), (2, 3), (4, 4, 4, 4)]


def declaration(kind):
    """The fullest `State` that any of the class's methods names."""
    named = {get_type_hints(method).get("state") for _, method in inspect.getmembers(kind, inspect.isfunction)}
    states = [state for state in named if isinstance(state, type) and issubclass(state, sl.State)]
    return get_type_hints(max(states, key=lambda state: len(get_type_hints(state))))


def laid_out(kind):
    """The annotation that each field needs, over all the options and shapes that the class takes."""
    known = {name: value for name, value in ARGUMENTS.items() if name in inspect.signature(kind).parameters}
    fields = {}
    for shape in SHAPES:
        for arguments in known, {name: value for name, value in known.items() if name != "sign"}:
            try:
                formats = kind(**arguments).layout(shape, 100)
            except sl.InputError:
                continue
            for name, form in formats.items():
                fields[name] = sl.Array if form.shape else float if form.dtype is np.float64 else int
    return fields


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not inspect.isabstract(kind)])
def test_the_declared_fields_are_the_layout(kind):
    assert declaration(kind) == laid_out(kind)


@pytest.mark.parametrize("method", ["run", "start", "resume", "advance", "finish", "describe"])
def test_no_estimator_hides_a_way_to_run_it(method):
    assert {getattr(kind, method) for kind in KINDS} == {getattr(sl.MemoryBoundedAlgorithm, method)}
