"""Compiled code that differs from Python is caught and barred, and code that differs by a sum's order is not."""

import numpy as np
import pytest

import streamlb as sl
from streamlb.model import witness
from streamlb.model._engine import plan
from streamlb.model._engine.compiled import CompiledUpdate


class Total(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"total": sl.Fixed((), bits=32, limit=2.0**31 - 1)}

    def update(self, state, x, step):
        state.total += x

    def estimate(self, state, step):
        return state.total


class Count(sl.Problem):
    value: float

    def plant(self, rng):
        return None

    def draw(self, rng, n):
        return np.full(n, self.value)

    def success(self, estimate):
        return estimate == 50 * self.value


def forget():
    """As in a new process."""
    witness._refuted.clear()
    plan._witnesses.clear()
    plan._recent.clear()


@pytest.fixture(autouse=True)
def _own_verdicts(tmp_path, monkeypatch):
    monkeypatch.setattr(witness, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(witness, "_FIRST_SECONDS", 1000.0)
    forget()
    yield
    forget()


@pytest.fixture
def _faulty(monkeypatch):
    """Compiled code takes each 7 for an 8, which is one step of the field's grid."""
    absorb = CompiledUpdate.absorb
    monkeypatch.setattr(
        CompiledUpdate, "absorb", lambda loop, memory, x, *rest: absorb(loop, memory, x + (x == 7), *rest)
    )


@pytest.mark.usefixtures("_faulty")
@pytest.mark.parametrize("harmless", [0, 5000])
def test_a_refuted_run_starts_again_in_python_and_the_code_stays_barred(harmless):
    with pytest.warns(sl.EngineWarning, match="field 'total' holds"):
        run = Total().run([1.0] * harmless + [7.0] * 2000)
    assert (run.estimate, run.engine) == (harmless + 14000, "python")
    forget()
    with pytest.warns(sl.EngineWarning, match="field 'total' holds"):
        assert Total().run([1.0]).engine == "python"
    with pytest.raises(sl.CompileError, match="field 'total' holds"):
        Total().run([1.0], engine="numba")


@pytest.mark.usefixtures("_faulty")
def test_a_run_that_is_fed_by_hand_raises_and_cannot_go_on():
    live, other = Total().start(()), Total().start(())
    live.feed(np.ones(100))
    other.feed(np.ones(10))
    with pytest.raises(sl.CompileError, match="field 'total' holds .* start it again"):
        live.feed(np.full(100, 7.0))
    for step in (lambda: live.feed(np.ones(100)), live.estimate, other.finish):
        with pytest.raises(sl.CompileError):
            step()


@pytest.mark.usefixtures("_faulty")
def test_check_looks_where_the_schedule_would_not():
    Total().run(np.ones(10**5))
    report = sl.check(Total(), [1.0, 7.0, 1.0], strict=False)
    assert [finding.name for finding in report.findings if not finding.passed] == ["both engines agree"]


@pytest.mark.usefixtures("_faulty")
@pytest.mark.parametrize("executor", [1, 2])
def test_no_trial_of_refuted_code_is_kept_or_reused(tmp_path, executor):
    def sweep(values, trials):
        grid = {"value": values, "N": 50}
        return sl.sweep(Count, Total(), grid, trials=trials, store=tmp_path / "runs.db", executor=executor)

    Total().run(np.ones(10**4))
    (looking,) = plan._witnesses.values()
    looking._due = looking._met + 500
    assert sweep([7.0], 5).table["rate"][0] == 0  # the witness has not looked yet
    with pytest.warns(sl.EngineWarning, match="field 'total' holds"):
        assert sweep([7.0], 30).table["rate"][0] == 1
    with sl.Store(tmp_path / "runs.db") as store:
        assert store.trials()["success"].tolist() == [True] * 30
        assert [result.table["rate"][0] for result in store.results()] == [1]


def test_the_checks_thin_out_over_many_short_runs():
    algorithm = Total()
    for _ in range(1000):
        algorithm.run(np.ones(1000))
    (looking,) = plan._witnesses.values()
    assert 30 < looking._checks < 70


def test_what_only_python_raises_is_raised(monkeypatch):
    monkeypatch.setattr(CompiledUpdate, "absorb", lambda loop, memory, x, *rest: len(x))
    with pytest.raises(sl.StateOverflowError):
        Total().run([1e10])


def test_a_tie_that_the_order_of_a_sum_breaks_is_no_fault():
    """0.1 + 0.2 - 0.3 is above zero or not, as it is added. Nothing explains the same count away from a tie."""
    layout = sl.Layout({"w": sl.Float(3, 11, 52), "count": sl.Int((), bits=8)})

    def interpret(memory, x):
        memory.fields["count"] += (memory.fields["w"] * x).sum() > 0
        return {}

    def difference(w, x):
        memory = witness.Memory(layout)
        memory.fields["w"][:] = w
        return witness.Comparison(memory, np.array([x]), interpret).difference(memory)

    ones = [1.0, 1.0, 1.0]
    assert difference([0.1, 0.2, -0.3], ones) is difference(ones, [0.1, 0.2, -0.3]) is None
    assert difference([0.1, 0.2, -0.29], ones) == "field 'count' holds 0 when compiled and 1 in Python"
