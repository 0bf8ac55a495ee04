"""The run as a whole: hooks, coins, the profile, resuming from bits, and the conformance check."""

import dataclasses
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import scipy.stats
from bitarray import bitarray
from hypothesis import given
from hypothesis import strategies as st

import streamlb as sl
from streamlb.model.coins import root_key
from streamlb.model.context import trial
from streamlb.model.errors import Stopped

ROWS = np.random.default_rng(0).standard_normal((60, 40)) * np.linspace(1, 3, 40)


class Oja(sl.MemoryBoundedAlgorithm):
    rate: float = 1.0
    bits: int = 24

    def layout(self, shape, n):
        return {"u": sl.Fixed(shape, bits=self.bits, limit=1.0)}

    def start_pass(self, state, step):
        if step.t == 0:
            u = step.coins.normals(state.u.size)
            state.u = u / np.linalg.norm(u)

    def update(self, state, x, step):
        u = state.u + self.rate / (step.i + 10) * (x @ state.u) * x
        state.u = u / np.linalg.norm(u)

    def estimate(self, state, step):
        return state.u


def test_a_run_equals_a_loop_written_by_hand(engine):
    starts = []
    with trial():
        Oja(bits=12).run(np.zeros((1, 40)), observe=starts.append)
    u, top = starts[0].u, 2**11 - 1
    for _ in range(2):
        for i, x in enumerate(ROWS):
            u = u + (x @ u) * x / (i + 10)
            u = np.rint(u / np.linalg.norm(u) * top) / top
    run = Oja(bits=12, passes=2).run(ROWS, engine=engine)
    np.testing.assert_allclose(run.estimate, u, atol=1e-15)
    assert (run.engine, run.profile, run.profile.product) == (engine, sl.Profile(N=60, T=2, s=480), 57600)
    assert np.array_equal(Oja(bits=12).describe(40, 60).unpack(run.state).u, run.estimate)


@given(st.lists(st.integers(1, 59), max_size=5), st.integers(0, 2**70))
def test_resuming_from_bits_at_any_cuts_gives_the_same_state(cuts, seed):
    algorithm, cuts, bits = Oja(passes=2, bits=52), sorted({0, 60, *cuts}), None
    for t in range(2):
        for start, stop in zip(cuts[:-1], cuts[1:], strict=True):  # noqa: RUF007
            bits = algorithm.advance(bits, ROWS[start:stop].copy(), t=t, start=start, n=60, seed=seed)
    run = algorithm.run(ROWS, seed=seed)
    assert bits == run.state
    assert np.array_equal(algorithm.finish(bits, shape=40, n=60, seed=seed), run.estimate)


def test_hooks_run_in_order_and_know_their_place(make, engine):
    def note(state, step, hook):
        state.log[state.count] = 1000 * hook + 100 * step.t + 10 * step.i + step.T * step.N
        state.count += 1

    algorithm = make(
        {"log": sl.Int(8, 16), "count": sl.Int((), 8)},
        lambda self, state, x, step: note(state, step, 2),
        start_pass=lambda self, state, step: note(state, step, 1),
        end_pass=lambda self, state, step: note(state, step, 3),
        passes=2,
    )
    places = []
    run = algorithm.run([0, 0], engine=engine, observe=lambda state, step: places.append((step.t, state.count)))
    assert run.estimate["log"].tolist() == [1004, 2004, 2014, 3014, 1104, 2104, 2114, 3114]
    assert places == [(0, 4), (1, 8)]


COINS = {"drawn": sl.Float(5, 11, 52), "i": sl.Int((), 62)}


def draw(self, state, x, step):
    state.i = step.i
    state.drawn[0] = step.coins.uniform(7)
    state.drawn[1] = step.coins.normal(-2)
    state.drawn[2] = step.coins.integer(1000, 3)
    state.drawn[3] = step.coins.normals((2, 2))[1, 0] - step.coins.normal(2)
    state.drawn[4] = step.shared.child(2).uniform(x)


def test_coins_agree_between_engines_and_do_not_repeat_past_two_to_the_32(make):
    algorithm, n = make(COINS, draw, passes=2), 2**40
    found = {}
    for t, start in [(0, 5), (1, 5), (0, 5 + 2**32)]:
        fast, slow = (algorithm.advance(None, [9], t=t, start=start, n=n, engine=e) for e in ("numba", "python"))
        assert fast == slow
        state = algorithm.describe((), n).unpack(fast)
        assert (state.i, state.drawn[3]) == (start, 0)
        found[state.drawn[0]] = state.drawn[4]
    assert len(found) == 3
    assert len(set(found.values())) == 1


def test_a_fractional_key_is_refused(make, engine):
    with pytest.raises(sl.InputError, match="key=0.5"):
        make(COINS, draw).run([0.5], engine=engine)


def test_coins_have_their_laws():
    coins = sl.Coins(root_key(0, "test"))
    uniform = np.array([coins.uniform(j) for j in range(20_000)])
    normal, integer = coins.normals(200_000), np.array([coins.integer(7, j) for j in range(20_000)])
    across = np.array([coins.child(j).uniform(0) for j in range(20_000)])
    assert scipy.stats.kstest(uniform, "uniform").pvalue > 0.01
    assert scipy.stats.kstest(across, "uniform").pvalue > 0.01
    assert scipy.stats.kstest(normal, "norm").pvalue > 0.01
    assert scipy.stats.chisquare(np.bincount(integer, minlength=7)).pvalue > 0.01
    together = np.corrcoef([uniform, np.roll(uniform, 1), normal[:20_000] ** 2, integer, across])
    assert np.abs(together - np.eye(5)).max() < 4 / np.sqrt(20_000)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_coins_are_independent_of_a_truth_with_the_same_seed():
    overlaps = []
    for seed in range(200):
        problem, starts = sl.TensorPCA(d=20, k=2, prior="sphere", seed=seed), []
        sl.TensorPower(passes=1).run(problem.stream(1), seed=seed, observe=starts.append)
        overlaps.append(problem.overlap(starts[0].iterate))
    assert scipy.stats.kstest(overlaps, scipy.stats.beta(0.5, 9.5).cdf).pvalue > 0.01


def test_an_idle_pass_reads_nothing_and_still_counts(make, engine):
    def update(self, state, x, step):
        state.total += x

    def end_pass(self, state, step):
        state.done += 1

    fields = {"total": sl.Int((), 8), "done": sl.Int((), 8, per_pass=True)}
    algorithm = make(fields, update, end_pass=end_pass, idle=lambda self, state, step: state.done % 2 == 0)
    run = dataclasses.replace(algorithm, passes=5).run([1, 2], engine=engine)
    assert (run.estimate, run.profile.T) == ({"total": 3 * 3, "done": 5}, 5)
    peeking = make(fields, update, idle=lambda self, state, step: state.total > 0)
    with pytest.raises(sl.StateLeakError, match="idle used field 'total'"):
        dataclasses.replace(peeking, passes=2).run([1, 2], engine=engine)


def test_parameters_are_frozen_keywords():
    class Longer(Oja):
        passes = 12

    assert Longer().passes == 12
    assert Oja(passes=np.int8(3)) == Oja(passes=3.0) == Oja(passes=3)
    with pytest.raises(dataclasses.FrozenInstanceError):
        Oja().rate = 2
    with pytest.raises(TypeError, match="annotated attribute"):
        type("Manual", (Oja,), {"__init__": lambda self: None})


def test_the_product_never_overflows():
    n = np.int64(2**62)
    assert sl.TensorPCA(d=2, k=2).stream(1e4).n == 10_000
    assert sl.Profile(N=int(n), T=1000, s=Oja().describe(np.int32(2**20), n).s).product == 2**82 * 24_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Oja(passes=0), "passes=0"),
        (lambda: Oja(passes=True), "passes=True"),
        (lambda: Oja().run(ROWS, seed=-1), "seed=-1"),
        (lambda: Oja().run(ROWS, seed=None), "seed=None"),
        (lambda: Oja().run(ROWS, engine="c"), "engine='c'"),
        (lambda: Oja().run(ROWS, every=5), "observe"),
        (lambda: Oja().advance(bitarray(3), ROWS, t=0, n=60), "exactly 960 bits"),
        (lambda: Oja().advance(None, ROWS, t=1), "t=1"),
        (lambda: Oja().advance(None, ROWS, t=0, start=1, n=60), "n=60"),
        (lambda: sl.TensorPCA(d=3, k=2).stream(2.5), "n=2.5"),
        (lambda: sl.TensorPCA(d=256, k=4).stream(5), "34.4 GB.*matrix_free"),
        (lambda: sl.TensorPCA(d=32, k=4).stream(10**6)[:], "shorter slice"),
        (lambda: sl.PartialTrace().run(ROWS), r"shape \(40,\)"),
        (lambda: sl.PowerPCA().run(ROWS.reshape(60, 5, 8)), "reshape"),
        (lambda: sl.check(Oja, ROWS), "instance"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()


def test_check_passes_an_honest_algorithm(engine):
    report = sl.check(Oja(passes=2), ROWS, engine=engine)
    assert [finding.passed for finding in report.findings] == [True] * (6 if engine == "numba" else 5)


def test_check_fails_a_leak_that_the_guard_cannot_see(make, tmp_path):
    note = str(tmp_path / "note")

    def start_pass(self, state, step):
        with open(note, "a") as file:
            state.count = file.tell()
            file.write(".")

    algorithm = make({"count": sl.Int((), 8)}, lambda *_: None, start_pass=start_pass)
    with pytest.raises(sl.ConformanceError, match="FAILED same seed gives same bits"):
        sl.check(algorithm, ROWS, engine="python")


def test_check_reports_for_grading():
    report = sl.check(Oja(), ROWS, memory=100, strict=False)
    assert not report
    assert "MemoryBudgetError" in str(report)


def test_a_trial_can_be_stopped():
    stop = threading.Event()
    with trial(stop), pytest.raises(Stopped):
        Oja(passes=5).run(ROWS, observe=lambda state: stop.set())


ENDLESS = """
import signal, numpy as np, streamlb as sl
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
samples, algorithm = {}
type(algorithm)(passes=2).run(samples[:5])
print("ready", flush=True)
algorithm.run(samples)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "run",
    [
        "np.broadcast_to(np.ones(64), (10**12, 64)), sl.Oja()",
        "np.ones((9, 20, 20, 20, 20)), sl.GradientDescent(passes=10**9)",
    ],
)
def test_ctrl_c_ends_a_run_that_would_take_days(run):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS.format(run)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].splitlines()[-1] == b"KeyboardInterrupt"
