"""Which stored trials are reused, and which never are."""

import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamlb as sl
from streamlb.experiments.design import cases
from tests.experiments.subjects import Signs, Sum, assert_same, output, start

NOTEBOOK = """
import numpy as np
import streamlb as sl
from tests.experiments.subjects import Signs, Sum

SCALE, TABLE, NAMES = 1.0, np.zeros(2000), {"a", "b", "c"}

def helper(total):
    return total * SCALE + TABLE[1000] + ("z" in NAMES)

class Mine(Sum):
    shift: float = 0.0
    def estimate(self, state, step):
        return helper(state.total) + self.shift

class Own(Signs):
    def plant(self, rng):
        return rng.choice([-1.0, 1.0], self.d)

def run(store, **options):
    score = {"first": lambda problem, run: run.estimate[0]}
    return sl.sweep(lambda seed: Own(d=3, seed=seed), Mine(), {"N": 6}, trials=4, store=store, scores=score, **options)
"""


@pytest.fixture
def notebook(monkeypatch):
    """Runs text as a newly started notebook would."""

    def restart(text):
        module = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", module)
        exec(compile(text, f"<cell {len(text)}>", "exec"), vars(module))
        return module

    return restart


@pytest.mark.slow
def test_a_new_interpreter_computes_nothing_and_a_script_needs_no_main_guard(tmp_path, notebook):
    script, store = tmp_path / "script.py", tmp_path / "store.db"
    script.write_text(NOTEBOOK + "import sys\nprint(run(sys.argv[1]).computed, run(None, executor=2).computed)")
    assert notebook(NOTEBOOK).run(store).computed == 4
    assert output(start(script, store, PYTHONHASHSEED="12345")) == "0 4"


def test_comments_and_unrelated_code_change_nothing(notebook):
    store = sl.Store()
    first = notebook(NOTEBOOK).run(store)
    edited = "# A comment\nUNUSED = 3\n" + NOTEBOOK.replace("def helper(total):", "def helper(total):\n    # why\n")
    second = notebook(edited).run(store, label="another")
    assert second.computed == 0
    assert_same(first, second)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ self.shift", "- self.shift"),
        ("total * SCALE", "total / SCALE"),
        ("= 1.0, np", "= -1.0, np"),
        ("np.zeros(2000)", "np.eye(1, 2000, 1000)[0]"),
        ('"c"}', '"z"}'),
        ("shift: float = 0.0", "shift: float = 0.5"),
        ("Mine()", "Mine(bits=31)"),
        ("[-1.0, 1.0]", "[1.0, -1.0]"),
        ("d=3,", "d=3, snr=0.3,"),
        ("d=3,", "d=3 + (seed > 0),"),
        ("estimate[0]", "estimate[1]"),
        ("trials=4,", "trials=4, seed=1,"),
    ],
)
def test_an_edit_never_pools_with_old_trials(notebook, old, new):
    store, edited = sl.Store(), NOTEBOOK.replace(old, new)
    notebook(NOTEBOOK).run(store)
    assert notebook(edited).run(store).computed == 4
    assert list(store.summary().trials) == [4, 4]
    assert notebook(NOTEBOOK).run(store).computed == 0


def test_it_is_the_loaded_code_that_counts(notebook):
    store, live = sl.Store(), notebook(NOTEBOOK)
    before = live.run(store).trials["first"]
    live.SCALE = -2.0
    assert list(live.run(store).trials["first"]) == list(-2 * before)
    live.TABLE[1000] = 1
    assert list(live.run(store).trials["first"]) == list(1 - 2 * before)


def test_another_version_of_the_library_never_pools(monkeypatch):
    store = sl.Store()
    sl.sweep(Signs, Sum, {"N": 3}, trials=2, store=store)
    monkeypatch.setattr(cases, "__version__", "99")
    assert sl.sweep(Signs, Sum, {"N": 3}, trials=2, store=store).computed == 2


def some(*values):
    return st.lists(st.sampled_from(values), min_size=1, unique=True)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.tuples(some(2, 3, 4), some(1, 2), st.integers(1, 4), st.booleans()), min_size=2, max_size=3))
def test_any_series_of_grids_computes_each_trial_once(series):
    store, known = sl.Store(), set()
    for sizes, ns, trials, turned in series:
        grid = {"N": ns, "d": sizes} if turned else {"d": np.array(sizes), "N": ns}
        wanted = {(d, n, number) for d in sizes for n in ns for number in range(trials)}
        assert sl.sweep(Signs, Sum, grid, trials=trials, store=store).computed == len(wanted - known)
        known |= wanted
    assert len(store) == len(known)


def test_a_new_axis_and_new_labels_reuse_trials():
    options = {"trials": 3, "store": sl.Store()}
    sl.sweep(Signs, Sum, {"N": 4}, **options)
    assert sl.sweep(Signs, Sum, {"N": 4, "bits": [32, 20], "T": 1}, **options).computed == 3
    assert sl.sweep(Signs(), lambda word: Sum(bits=word), {"N": 4, "word": {"a": 20, "b": 32}}, **options).computed == 0
    assert len(options["store"].results()) == 3


@pytest.mark.slow
def test_a_study_is_extended_and_sharpened_without_starting_again():
    store = sl.Store()
    first = sl.measure(Signs, Sum, d=[4, 8], precision=0.4, store=store)
    assert sl.measure(Signs, Sum, d=[8, 4], precision=0.4, store=store).computed == 0
    wider = sl.measure(Signs, Sum, d=[4, 8, 12], precision=0.4, store=store)
    assert wider.computed == wider.table.trials[2]
    sharper = sl.measure(Signs, Sum, d=[4, 8], precision=0.3, store=store)
    assert sharper.computed == len(sharper.trials) - len(first.trials) > 0
