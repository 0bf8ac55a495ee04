"""Feeding by hand gives the bits of `run`, however it is cut, saved and resumed."""

import contextlib
import copy
import hashlib
import json
import os
import pickle
import random
import stat
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamlb as sl
from streamlb.model._engine.execution import Execution
from streamlb.model.pausing import excerpt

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


CUTS = st.sampled_from(["", "", "", "restart", "estimate", "copy", "pickle"])
ACTIONS = st.tuples(st.sampled_from([0, 1, 1, 1, 2, 7, 70]), CUTS)


def cut(live, algorithm, how, path):
    if how == "restart":
        live.save(path)
        return algorithm.resume(path)
    return {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda live: pickle.loads(pickle.dumps(live))}[how](
        live
    )


@pytest.mark.slow
@given(st.lists(ACTIONS, max_size=40), st.sampled_from([(1, None), (1, 60), (3, 60)]), st.integers(0, 3))
def test_any_cuts_and_restarts_give_the_bits_of_run(path, actions, counts, seed):
    algorithm, n = Drift(passes=counts[0]), counts[1]
    run, rows = algorithm.run(ROWS, seed=seed), np.tile(ROWS, (algorithm.passes, 1))
    live = algorithm.start(3, n, seed=seed)
    for count, action in actions:
        piece = rows[live.fed :][:count]
        live.feed(piece[0] if len(piece) == 1 else piece)
        if action in ("restart", "copy", "pickle"):
            live = cut(live, algorithm, action, path)
        elif action == "estimate" and live.fed:
            live.estimate()
    live.feed(rows[live.fed :])
    assert np.array_equal(live.estimate(), run.estimate)
    fed = live.finish()
    assert (fed.state, fed.profile, fed.saturated) == (run.state, run.profile, run.saturated)
    assert fed.lost == pytest.approx(run.lost, rel=1e-9, abs=0)


@pytest.mark.parametrize("how", ["copy", "deepcopy", "pickle"])
def test_a_copy_goes_its_own_way(how):
    live = Mean().start((), engine="python")
    for x in [1.0] * 30:  # the last few are still waiting
        live.feed(x)
    branch = cut(live, Mean(), how, None)
    branch.feed([5.0] * 10)
    live.feed([-3.0] * 10)
    assert (live.finish().estimate, branch.finish().estimate) == (0, 2)
    with pytest.raises(sl.InputError, match="has finished"):
        cut(live, Mean(), how, None).feed(1.0)


@pytest.mark.parametrize("n", [None, 3000])
def test_rounding_is_judged_alike_however_the_run_is_cut(path, n):
    algorithm, rows = Mean(bits=6, rounding="stochastic"), np.random.default_rng(1).normal(1, size=(3000, 3))
    said = []
    for size in (3000, 130):
        live = algorithm.start(3, n)
        for start in range(0, 3000, size):
            live.feed(rows[start : start + size])
            live = live if size == 3000 else cut(live, algorithm, "restart", path)
        with pytest.warns(sl.RoundingWarning, match="may have moved"):
            said.append(live.finish().lost)
    assert said[0] == said[1]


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


class Scaled(Mean):
    def end_pass(self, state, step):
        state.total /= step.i + 1

    def estimate(self, state, step):
        return state.total


def test_an_iterators_last_observation_follows_end_pass():
    seen = []
    Scaled().run(iter([2.0] * 20), observe=lambda state: seen.append(state.total), every=10, engine="python")
    assert seen == [20, 2]


@pytest.mark.parametrize("n", [None, 12])
def test_end_pass_is_told_the_last_sample_fed(n):
    live = Scaled().start((), n, engine="python")
    live.feed([1.0, 2.0, 6.0])
    assert live.estimate() == 3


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


class Capped(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"weighted": sl.Int((), 40), "last": sl.Int((), 8)}

    def update(self, state, x, step):
        state.weighted += (step.i + 1) * int(x)
        state.last = int(x)

    def estimate(self, state, step):
        return state.weighted


@given(st.sets(st.integers(0, 199), max_size=5), st.sets(st.integers(0, 19), max_size=3))
def test_a_sample_that_raises_loses_only_itself(bad, batches):
    live, good, raised = Capped().start(()), [], 0
    for i in range(200):
        samples = [i % 7, 1] if i % 10 == 0 and i // 10 in batches else 999 if i in bad else i % 7
        good += np.ravel(samples).tolist() * (samples != 999)
        try:
            live.feed(samples)
        except sl.StateOverflowError:
            raised += 1
    try:
        live.estimate()
    except sl.StateOverflowError:
        raised += 1
    run = live.finish()
    assert (run.profile.N, run.estimate) == (len(good), np.arange(1, len(good) + 1) @ good)
    assert bool(raised) == (len(good) < 200 + len(batches))


def test_a_batch_stops_just_before_the_row_that_raises():
    live, batch = Capped().start(()), np.r_[np.ones(37), 999, np.ones(9)]
    with pytest.raises(sl.StateOverflowError, match="stands before sample 37"):
        live.feed(batch)
    live.feed(batch[live.fed + 1 :])
    assert live.finish().estimate == 46 * 47 // 2


def test_a_fault_of_the_run_is_blamed_on_no_sample(monkeypatch, path):
    def refute(*_):
        monkeypatch.undo()
        raise sl.StreamlbError("the code was wrong")

    live = Capped().start(())
    live.feed(np.ones(40))
    live.feed(1)
    monkeypatch.setattr(Execution, "absorb", refute)
    for attempt in (live.estimate, live.finish, lambda: live.feed(1), lambda: live.save(path)):
        with pytest.raises(sl.StreamlbError, match="the code was wrong$"):
            attempt()


@pytest.mark.parametrize("empty", [[], (), np.array([]), ROWS[:0], pd.DataFrame(ROWS[:0]), pd.DataFrame()])
def test_an_empty_batch_changes_nothing(empty):
    live = fed(9)
    live.feed(empty)
    assert live.fed == 9


class Unshifted(Mean):
    requires = (sl.Centred(),)


@pytest.mark.parametrize("how", ["restart", "pickle"])
def test_requirements_are_checked_on_all_the_samples_however_they_are_cut(path, how):
    """No piece is enough to show the shift."""
    algorithm, rows = Unshifted(), ROWS + 50
    with pytest.raises(sl.InputError) as unbroken:
        algorithm.run(rows)
    live = algorithm.start(3, engine="python")
    for piece in np.split(rows, 6):
        algorithm.check_samples(piece)
        live.feed(piece)
        live = cut(live, algorithm, how, path)
    with pytest.raises(sl.InputError, match="assume=True") as broken:
        live.finish()
    assert str(unbroken.value) in str(broken.value)
    live.save(path, assume=True)
    assert rows[0].tobytes() not in path.read_bytes()
    assert live.finish(assume=True).state == algorithm.resume(path).finish().state


def test_a_built_in_stream_is_judged_by_its_law(path):
    class NoLaw(sl.Centred):
        def check_law(self, stream):
            raise sl.InputError("the wrong law")

    algorithm = type("Picky", (Mean,), {"requires": (NoLaw(),)})()
    live = algorithm.start((2, 2), engine="python")
    live.feed(sl.TensorPCA(d=2, k=2).stream(5))
    with pytest.raises(sl.InputError, match="wrong law"):
        cut(live, algorithm, "restart", path).finish()


@given(st.lists(st.integers(1, 90), min_size=1, max_size=30))
def test_an_excerpt_is_evenly_spaced_whatever_the_pieces(sizes):
    rows, kept = np.arange(sum(sizes), dtype=float), excerpt.Excerpt()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(excerpt, "_MOST_SAMPLES", 20)
        for piece in np.split(rows, np.cumsum(sizes)[:-1]):
            kept = kept.add(piece)
    stride = next(2**k for k in range(20) if len(rows[:: 2**k]) <= 20)
    assert np.concatenate(kept.parts).tolist() == rows[::stride].tolist()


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


def test_code_that_was_edited_before_the_save_is_not_taken_for_the_runs(path):
    gain = [1.0]

    class Gained(Mean):
        def update(self, state, x, step):
            state.total += gain[0] * x

    live = Gained().start((), engine="python")
    live.feed([1.0, 2.0])
    gain[0] = 2.0
    live.save(path)
    with pytest.raises(sl.CheckpointError, match="could not be identified"):
        Gained().resume(path)
    assert Gained().resume(path, trust_code=True).fed == 2


def test_a_save_that_dies_leaves_the_old_checkpoint(path, monkeypatch):
    def die(descriptor):
        raise KeyboardInterrupt

    fed(9).save(path)
    monkeypatch.setattr(os, "fsync", die)
    with pytest.raises(KeyboardInterrupt):
        fed(20).save(path)
    assert (Drift().resume(path).fed, os.listdir(path.parent)) == (9, [path.name])


def test_a_save_keeps_the_permissions_and_clears_what_a_killed_one_left(tmp_path):
    path, others = tmp_path / "run", [".other." + "0" * 32 + ".part", ".run.notes.part"]
    fed(9).save(path)
    path.chmod(0o600)
    for name in (".run." + "0" * 32 + ".part", *others):
        (tmp_path / name).touch()
    fed(20).save(path)
    assert (stat.S_IMODE(path.stat().st_mode), sorted(os.listdir(tmp_path))) == (0o600, [*others, "run"])


def test_of_two_saves_at_once_the_later_stands(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: (monkeypatch.undo(), fed(20).save(path)))
    fed(9).save(path)
    assert (Drift().resume(path).fed, os.listdir(path.parent)) == (20, [path.name])


def with_every_part(path):
    live = Unshifted().start(3, 60, engine="python")
    live.feed(pd.DataFrame(ROWS[:9], columns=list("abc")))
    live.save(path)
    return path.read_bytes()


def test_a_damaged_checkpoint_is_refused(path):
    good, rng = with_every_part(path), random.Random(0)
    for _ in range(100):
        at = rng.randrange(len(good))
        path.write_bytes(
            rng.choice([good[:at], good[:at] + bytes([good[at] ^ 1 << rng.randrange(8)]) + good[at + 1 :]])
        )
        with pytest.raises(sl.CheckpointError):
            Unshifted().resume(path)


def forgeries(line, body):
    odd = [None, -1, 2**70, 1.5, "x", [], [2**40] * 3, {}, {"total": [0.5, 99, True, 0]}, {"total": None}, True]
    for part in (None, "identity", "excerpt"):
        for key in json.loads(line).get(part) or json.loads(line):
            for value in odd:
                header = json.loads(line)
                header.get(part, header)[key] = value
                yield header, body
    rng, total = random.Random(0), sum(json.loads(line)["sizes"])
    for _ in range(100):
        low, high = sorted(rng.randrange(0, total, 8) for _ in "ab")
        yield json.loads(line) | {"sizes": [low, high - low, total - high]}, body
        at = rng.randrange(len(body) - 8)
        yield json.loads(line), body[:at] + rng.choice([rng.randbytes(8), b"\xff" * 8]) + body[at + 8 :]


@pytest.mark.filterwarnings("ignore")
def test_a_forged_checkpoint_is_refused_or_harmless(path):
    first, line, rest = with_every_part(path).split(b"\n", 2)
    algorithm = Unshifted()
    for header, body in forgeries(line, rest[:-32]):
        contents = b"\n".join([first, json.dumps(header).encode(), body])
        path.write_bytes(contents + hashlib.sha256(contents).digest())
        try:
            live = algorithm.resume(path, engine="python")
        except sl.InputError:
            continue
        assert live.fed == 9
        with contextlib.suppress(sl.StreamlbError):
            live.feed(ROWS[9:11])
            live.save(path)


def test_a_progress_bar_counts_the_samples_and_changes_no_bit(capsys):
    assert Drift(passes=2).run(ROWS, progress=True).state == Drift(passes=2).run(ROWS).state
    assert "120 samples read" in capsys.readouterr().err


@pytest.mark.parametrize("shift", [0, 1e-9])
def test_every_pass_must_be_fed_the_same_samples(tmp_path, shift):
    class Total(sl.MemoryBoundedAlgorithm):
        def layout(self, shape, n):
            return {"total": sl.Float(shape, 11, 52)}

        def update(self, state, x, step):
            state.total += x

        def estimate(self, state, step):
            return state.total

    rows = np.arange(12.0).reshape(6, 2)
    live = Total(passes=3).start(2, n=6, engine="python")
    live.feed(np.vstack([rows, rows[:2]]))
    live.save(tmp_path / "run")
    live = Total(passes=3).resume(tmp_path / "run", engine="python")
    live.feed(np.vstack([rows[2:], rows[::-1] + shift]))
    if shift:
        with pytest.raises(sl.InputError, match="not all fed the same samples"):
            live.finish()
    np.testing.assert_allclose(live.finish(assume=bool(shift)).estimate, [90, 108])


def test_passes_may_not_differ_in_the_low_bits_of_large_keys():
    live = type("Keys", (Mean,), {"sample_dtype": np.int64})(passes=2).start((), n=2, engine="python")
    live.feed([1, 2**60, 1, 2**60 + 1])
    with pytest.raises(sl.InputError, match="not all fed the same samples"):
        live.finish()


def test_small_keys_keep_the_checksums_that_checkpoints_hold():
    keys = np.array([[0, -5, 2**53, -(2**53)]])
    assert excerpt.checksum(keys) == excerpt.checksum(keys.astype(float))
