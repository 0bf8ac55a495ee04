"""Feeding by hand gives the bits of `run`, however it is cut, saved and resumed."""

import hashlib
import json
import os
import random
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamlb as sl

ROWS = np.random.default_rng(0).normal(1, [3, 1, 1], size=(60, 3))


class Drift(sl.MemoryBoundedAlgorithm):
    """Uses its place, its coins, stochastic rounding and saturation, so that any slip shows in its bits."""

    rate: float = 0.1

    def layout(self, shape, n):
        return {
            "u": sl.Fixed(shape, 20, 4.0, rounding="stochastic", overflow="saturate"),
            "ends": sl.Int((), 8),
        }

    def start_pass(self, state, step):
        state.u += step.coins.normals(state.u.size)

    def update(self, state, x, step):
        state.u += self.rate * x * step.coins.uniform(0) + (step.i - step.t) % 3 / 100

    def end_pass(self, state, step):
        state.ends += step.N % 7

    def estimate(self, state, step):
        return np.r_[state.u, state.ends]


class Mean(sl.BlockFloatAlgorithm):
    def layout(self, shape, n):
        return {"total": self.numbers(shape, n)}

    def update(self, state, x, step):
        state.total += x

    def estimate(self, state, step):
        return state.total / step.N


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("checkpoints") / "run.checkpoint"


ACTIONS = st.tuples(st.sampled_from([0, 1, 1, 1, 2, 7, 70]), st.sampled_from(["", "", "", "restart", "estimate"]))


@given(st.lists(ACTIONS, max_size=40), st.sampled_from([(1, None), (1, 60), (3, 60)]), st.integers(0, 3))
def test_any_cuts_and_restarts_give_the_bits_of_run(path, actions, counts, seed):
    algorithm, n = Drift(passes=counts[0]), counts[1]
    run, rows = algorithm.run(ROWS, seed=seed), np.tile(ROWS, (algorithm.passes, 1))
    live = algorithm.start(3, n, seed=seed)
    for count, action in actions:
        piece = rows[live.fed :][:count]
        live.feed(piece[0] if len(piece) == 1 else piece)
        if action == "restart":
            live.save(path)
            live = algorithm.resume(path)
        elif action == "estimate" and live.fed:
            live.estimate()
    live.feed(rows[live.fed :])
    assert np.array_equal(live.estimate(), run.estimate)
    fed = live.finish()
    assert (fed.state, fed.profile, fed.saturated) == (run.state, run.profile, run.saturated)


def refilled(rows):
    buffer = np.empty(rows.shape[1])
    for row in rows:
        buffer[:] = row
        yield buffer


@pytest.mark.parametrize("n", [None, 60])
@pytest.mark.parametrize("once", [iter, refilled, lambda rows: map(list, rows)])
def test_a_one_shot_iterator(once, n):
    seen, expected = [], []
    run = Drift().run(once(ROWS), n=n, observe=lambda state, step: seen.append((step.i, *state.u)), every=25)
    whole = Drift().run(ROWS, observe=lambda state, step: expected.append((step.i, *state.u)), every=25)
    assert (run.state, run.profile, seen) == (whole.state, whole.profile, expected)


def test_an_unknown_n_is_counted_and_its_layout_is_for_the_most():
    live = Mean().start((), max_n=2**20, engine="python")
    for x in (1, 2.0, np.float32(6)):
        live.feed(x)
    assert (live.estimate(), live.finish().profile) == (3, sl.Profile(N=3, T=1, s=20 + 12 + 11))


def test_memory_does_not_grow_with_an_iterator():
    Drift().run(iter(ROWS))
    tracemalloc.start()
    Drift().run(ROWS[i % 60] for i in range(100_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 100


class NeedsN(Mean):
    def update(self, state, x, step):
        state.total += x / step.N


def fed(count, n=60, algorithm=Drift):
    live = algorithm().start(3, n)
    live.feed(ROWS[:count])
    return live


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: NeedsN().run(iter(ROWS)), "n="),
        (lambda: Drift(passes=2).run(iter(ROWS), n=60), "reread"),
        (lambda: Drift(passes=2).start(3), "n="),
        (lambda: Drift().run(iter(ROWS), n=61), "only 60"),
        (lambda: Drift().run(iter(ROWS), n=59), "would pass"),
        (lambda: Drift().run(iter(ROWS), max_n=59), "max_n=59"),
        (lambda: Drift().run(ROWS, n=59), "n=59"),
        (lambda: Drift().run(iter(())), "no samples"),
        (lambda: Drift().run(iter([pd.DataFrame(ROWS)])), "feed each table"),
        (lambda: fed(59).finish(), "only 59"),
        (lambda: fed(60).feed(ROWS[0]), "would pass"),
        (lambda: fed(0, None).finish(), "no sample"),
        (lambda: fed(9).feed(ROWS[:, :2]), r"shape \(2,\)"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(sl.InputError, match=message):
        attempt()


def test_a_bad_sample_loses_nothing():
    live = fed(40)
    live.feed(ROWS[40])
    for bad in (ROWS[41] * np.nan, np.r_[ROWS[41:58], [[1, np.inf, 1]]]):
        with pytest.raises(sl.InputError, match="must be finite"):
            live.feed(bad)
    assert live.fed == 41
    live.feed(ROWS[41:])
    assert live.finish().state == Drift().run(ROWS).state


def test_requirements_are_checked_at_the_end():
    class Unshifted(Drift):
        requires = (sl.Centred(),)

    live = Unshifted().start(3, engine="python")
    live.feed(ROWS + 50)
    with pytest.raises(sl.InputError, match="assume=True"):
        live.finish()
    assert live.finish(assume=True).profile.N == 60


def test_a_loss_before_a_restart_is_still_reported(path):
    live = Mean(bits=4).start((), engine="python")
    live.feed(np.r_[100.0, np.ones(100)])
    live.save(path)
    with pytest.warns(sl.RoundingWarning, match="swallowed"):
        Mean(bits=4).resume(path).finish()


def test_only_the_algorithm_that_saved_it_resumes_it(path):
    fed(9).save(path)
    edited = type("Drift", (Drift,), {"update": lambda self, state, x, step: None})
    for other, cause in (Mean(), "saved by 'Drift'"), (Drift(rate=0.2), "rate was 0.1"), (edited(), "code has changed"):
        with pytest.raises(sl.CheckpointError, match=cause):
            other.resume(path)
    assert edited().resume(path, trust_code=True).fed == 9


def test_a_save_that_dies_leaves_the_old_checkpoint(path, monkeypatch):
    def die(descriptor):
        raise KeyboardInterrupt

    fed(9).save(path)
    monkeypatch.setattr(os, "fsync", die)
    with pytest.raises(KeyboardInterrupt):
        fed(20).save(path)
    assert (Drift().resume(path).fed, os.listdir(path.parent)) == (9, [path.name])


def test_a_damaged_checkpoint_is_refused(path):
    fed(9).save(path)
    good, rng = path.read_bytes(), random.Random(0)
    for _ in range(100):
        at = rng.randrange(len(good))
        path.write_bytes(
            rng.choice([good[:at], good[:at] + bytes([good[at] ^ 1 << rng.randrange(8)]) + good[at + 1 :]])
        )
        with pytest.raises(sl.CheckpointError):
            Drift().resume(path)


def test_a_forged_header_is_refused_or_harmless(path):
    fed(9).save(path)
    first, line, rest = path.read_bytes().split(b"\n", 2)
    odd = [None, -1, 2**70, 1.5, "x", [], [2**40] * 3, {}, {"u": [0.5, 99, True, 0]}, {"u": None}, True]
    for key in [*json.loads(line), *json.loads(line)["identity"]]:
        for value in odd:
            header = json.loads(line)
            (header if key in header else header["identity"])[key] = value
            contents = b"\n".join([first, json.dumps(header).encode(), rest[:-32]])
            path.write_bytes(contents + hashlib.sha256(contents).digest())
            try:
                assert Drift().resume(path).fed == 9
            except sl.CheckpointError:
                continue


def test_a_checkpoint_of_format_1_opens():
    """It was saved after 30 of these rows, in the second of eight passes."""
    algorithm = sl.PowerPCA(passes=8)
    live = algorithm.resume(Path(__file__).parent / "format-1.checkpoint")
    live.feed(np.tile(ROWS, (8, 1))[90:])
    assert live.finish().estimate == pytest.approx(algorithm.run(ROWS).estimate, abs=1e-4)


def test_a_progress_bar_counts_the_samples_and_changes_no_bit(capsys):
    assert Drift(passes=2).run(ROWS, progress=True).state == Drift(passes=2).run(ROWS).state
    assert "120 samples read" in capsys.readouterr().err
