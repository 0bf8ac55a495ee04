import warnings

import pytest

import streamlb as sl
from streamlb.model._engine.python_engine import State
from streamlb.model.witness import Witness


@pytest.fixture(params=["numba", "python"])
def engine(request):
    return request.param


@pytest.fixture
def make():
    """Builds an algorithm from a layout and an update. Its estimate is a dict of the final fields."""

    def make(fields, update, **members):
        hooks = {
            "layout": lambda self, shape, n: fields,
            "update": update,
            "estimate": lambda self, state, step: {name: getattr(state, name) for name in fields},
        }
        return type("Made", (sl.MemoryBoundedAlgorithm,), hooks | members)()

    return make


@pytest.fixture
def python_updates(monkeypatch):
    """A list that grows whenever the Python engine runs `update`. The witness, which would too, is left out."""
    monkeypatch.setattr(Witness, "unwatched", lambda witness: 2**62)
    calls, start = [], State.__init__

    def counting(self, memory, hook):
        calls.extend([hook] * (hook == "update"))
        start(self, memory, hook)

    monkeypatch.setattr(State, "__init__", counting)
    return calls


@pytest.fixture
def tolerate_losses():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sl.RoundingWarning)
        yield
