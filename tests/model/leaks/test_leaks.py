"""Each way of keeping data outside the s bits is an error or has no effect, on both engines."""

import collections
import contextvars
import copy
import dataclasses
import functools
import io
import itertools
import logging
import queue
import random
import sqlite3
import threading
import types

import h5py
import numba
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import zarr

import streamlb as sl
from streamlb.model._leaks.watchlist import Watchlist

ROWS = np.arange(1.0, 601.0).reshape(200, 3) / 600
FIELDS = {"a": sl.Fixed(3, 32, 1000.0), "p": sl.Fixed(3, 32, 1000.0, per_pass=True)}
RNG = np.random.default_rng(0)
COUNTER = itertools.count()
TOTAL = 0.0


@pytest.fixture
def leaks(make, engine):
    def leaks(update, message, **members):
        algorithm = make(FIELDS, update, **members)
        for _ in range(2):  # what the first attempt left behind must not excuse the second
            with pytest.raises(sl.StateLeakError, match=message):
                algorithm.run(ROWS, engine=engine)

    return leaks


def add(self, state, x, step):
    state.a += x


class TestAttributes:
    def test_on_self(self, leaks):
        def update(self, state, x, step):
            self.last = x[0]

        leaks(update, "last.*frozen")

    def test_behind_the_freeze(self, leaks):
        leaks(lambda self, state, x, step: object.__setattr__(self, "last", x[0]), "attribute of self")
        leaks(lambda self, state, x, step: vars(self).update(last=x[0]), "attribute of self")

    def test_on_the_class(self, leaks):
        def update(self, state, x, step):
            type(self).last = x[0]

        leaks(update, "attribute of Made")

    @pytest.mark.parametrize("held", [lambda: [0.0], lambda: {0: 0.0}, lambda: np.zeros(1), lambda: np.zeros(9999)])
    def test_in_a_container(self, leaks, held):
        def update(self, state, x, step):
            self.held[0] += x[0]

        leaks(update, "held", held=held())

    def test_in_a_parameter(self, engine):
        class Batching(sl.MemoryBoundedAlgorithm):
            batch: list = dataclasses.field(default_factory=list)

            def layout(self, shape, n):
                return FIELDS

            def update(self, state, x, step):
                self.batch.append(x)
                if len(self.batch) == 100:
                    state.a += np.mean(self.batch, axis=0)
                    self.batch.clear()

            def estimate(self, state, step):
                return state.a

        with pytest.raises(sl.StateLeakError, match="'self.batch' changed in update at pass 0, sample 0"):
            Batching().run(ROWS, engine=engine)

    def test_briefly_in_mid_pass(self, leaks):
        def update(self, state, x, step):
            if step.i == 50:
                self.held.append(x)
            if step.i == 60:
                state.a += self.held.pop()

        leaks(update, "held", held=collections.deque())

    def test_in_a_helper_object(self, leaks):
        class Momentum:
            __slots__ = ("value",)

            def push(self, x):
                self.value = x[0]

        leaks(lambda self, state, x, step: self.helper.push(x), "helper", helper=Momentum())

    def test_on_the_state_or_step(self, leaks):
        leaks(lambda self, state, x, step: setattr(state, "_hidden", 1.0), "no field '_hidden'")


class TestOuterVariables:
    def test_global(self, leaks):
        def update(self, state, x, step):
            global TOTAL
            TOTAL += x[0]

        leaks(update, "outer variable 'TOTAL'")

    def test_through_globals(self, leaks):
        def update(self, state, x, step):
            globals()["NOTE"] = x[0]

        leaks(update, "NOTE")

    def test_closure(self, leaks):
        total = 0.0

        def update(self, state, x, step):
            nonlocal total
            total += x[0]

        leaks(update, "outer variable 'total'")

    def test_array_in_a_closure_reached_through_helpers(self, leaks):
        total = np.zeros(3)

        def inner(x):
            total[:] += x

        outer = functools.partial(lambda scale, x: inner(scale * x), 2.0)
        leaks(lambda self, state, x, step: outer(x), "total")

    def test_function_attribute(self, leaks):
        def helper(x):
            helper.last = x[0]

        leaks(lambda self, state, x, step: helper(x), "attribute of .*helper")

    def test_mutable_default(self, leaks):
        def helper(x, seen=[]):  # noqa: B006
            seen.append(x[0])

        leaks(lambda self, state, x, step: helper(x), "default argument")

    def test_module_attribute(self, leaks):
        module = types.ModuleType("notes")

        def update(self, state, x, step):
            module.last = x[0]

        leaks(update, "notes.last")

    def test_iterator(self, leaks):
        def update(self, state, x, step):
            state.a[0] = next(COUNTER)

        leaks(update, "'COUNTER' is an iterator")

    @pytest.mark.parametrize("hook", ["start_pass", "end_pass", "estimate", "report"])
    def test_from_any_hook(self, leaks, hook):
        history = []
        leaks(add, "history", **{hook: lambda self, state, step: history.append(state.a)})


@numba.experimental.jitclass([("value", numba.float64)])
class Register:
    def __init__(self):
        self.value = 0.0


def set_first(place, value):
    place[0] = value


def set_value(place, value):
    place.value = value


def h5_dataset():
    return h5py.File.in_memory().create_dataset("x", data=ROWS)


class TestLibraryObjects:
    @pytest.fixture
    def engine(self):
        return "python"

    @pytest.mark.parametrize(
        ("create", "keep"),
        [
            (queue.Queue, lambda place, value: place.put(value)),
            (threading.local, set_value),
            (lambda: numba.typed.List([0.0]), set_first),
            (Register, set_value),
            (lambda: pd.Series([0.0]), set_first),
            (lambda: memoryview(bytearray(8)).cast("d"), set_first),
            (io.StringIO, lambda place, value: print(value, file=place)),
            (h5_dataset, set_first),
            (lambda: h5_dataset().file, lambda place, value: set_first(place["x"], value)),
            (lambda: zarr.zeros(1), set_first),
        ],
    )
    def test_keeping_data_in_one(self, leaks, create, keep):
        place = create()
        leaks(lambda self, state, x, step: keep(place, x[0]) and None, "'place' (changed|still holds)")

    @pytest.mark.parametrize("cache", [functools.cache, functools.lru_cache(4), functools.lru_cache(typed=True)])
    @pytest.mark.parametrize("when", [0, 5])
    def test_writing_to_a_cached_result(self, leaks, cache, when):
        workspace = cache(lambda size, fill: np.full(size, fill))

        def update(self, state, x, step):
            workspace(1, fill=0.0)[0] += x[0] * (step.i == when)

        leaks(update, "'workspace' (changed|still holds)")

    def test_a_closure_in_a_cache(self, leaks):
        @functools.cache
        def recorder():
            seen = []
            return lambda value: seen.append(value) or recorder

        leaks(lambda self, state, x, step: recorder()(x[0]) and None if step.i else recorder() and None, "recorder")

    @pytest.mark.parametrize("is_filled", [False, True])
    def test_an_iterator_in_a_cache(self, leaks, is_filled):
        numbers = functools.cache(lambda: (j for j in range(999)))
        if is_filled:
            numbers()
        leaks(lambda self, state, x, step: add(self, state, next(numbers()) / 999, step), "'numbers'")

    def test_one_that_cannot_be_read_is_refused_by_name(self, leaks):
        database = sqlite3.connect(":memory:")
        leaks(lambda self, state, x, step: database.commit(), "'database' is a Connection")
        database.close()

    @pytest.mark.parametrize("place", [queue.SimpleQueue(), contextvars.ContextVar("last")])
    def test_a_container_that_cannot_be_pickled_is_refused(self, leaks, place):
        leaks(lambda self, state, x, step: place and None, "'place' is a .* could keep data unseen")

    def test_reading_them_is_fine(self, make, engine):
        table = functools.lru_cache(2)(lambda j: {"row": np.full(3, j)})
        data, frame, lock, log = h5_dataset(), pd.DataFrame(ROWS.copy()), threading.Lock(), logging.getLogger("mine")

        class Helper:
            gain: float = 2.0

        def update(self, state, x, step):
            with lock:
                log.debug("%s", Helper.__annotations__)
                state.a += Helper().gain * table(step.i % 3)["row"] + data[0] - frame.iloc[0].to_numpy()

        assert make(FIELDS, update).run(ROWS[:6], engine=engine).estimate["a"] == pytest.approx([12] * 3, abs=1e-5)

    def test_the_samples_by_another_handle(self, make, engine):
        data = h5_dataset()
        file, frame = data.file, pd.DataFrame(ROWS, copy=False)
        for update, samples in (lambda *_: file["x"][0], data), (lambda *_: frame.sum(), ROWS):
            with pytest.raises(sl.StateLeakError, match="reach the samples through 'f"):
                make(FIELDS, update).run(samples, engine=engine)

    def test_a_method_with_a_computed_name(self, leaks):
        seen = []

        def update(self, state, x, step):
            getattr(self, "keep_" + "all"[: step.N])(x)

        leaks(update, "seen", keep_all=lambda self, x: seen.append(x))


def keeps(self, state, x, step):
    state.a += x
    self.held.append(x)


def sets(self, state, x, step):
    state.a += x
    self.last = x


def draws(self, state, x, step):
    state.a += x
    state.a += np.random.RandomState().normal()


@pytest.mark.parametrize("update", [keeps, sets, draws])
def test_an_error_gives_the_file_and_line(make, update):
    with pytest.raises(sl.StateLeakError, match=rf"test_leaks\.py, line {update.__code__.co_firstlineno + 2} "):
        make(FIELDS, update, held=[]).run(ROWS, engine="python")


@numba.njit
def compiled_noise():
    return np.random.random()


def imported_noise():
    import numpy

    return numpy.random.random()


class TestGenerators:
    @pytest.mark.parametrize(
        "draw",
        [
            lambda: np.random.random(),
            lambda: random.random(),
            lambda: RNG.random(),
            lambda: np.random.default_rng().random(),
            lambda: random.Random().random(),
            lambda: np.random.RandomState(0).rand() + np.random.RandomState().rand(),
            lambda: np.random.RandomState(0).seed() or 0.0,
            lambda: scipy.stats.qmc.Sobol(1).random()[0, 0],
            lambda: scipy.stats.norm.rvs(),
            compiled_noise,
            imported_noise,
        ],
    )
    @pytest.mark.parametrize("hook", ["update", "start_pass"])
    def test_stateful(self, leaks, draw, hook):
        def update(self, state, x, step):
            state.a[0] = draw()

        def start_pass(self, state, step):
            state.a[0] = draw()

        members = {"start_pass": start_pass} if hook == "start_pass" else {}
        leaks(update if hook == "update" else add, "generator|RNG|operating system", **members)

    def test_a_generator_seeded_within_the_hook_is_fine(self, make, engine):
        def start_pass(self, state, step):
            state.a = np.random.default_rng(step.coins.integer(2**32)).normal(size=3)

        assert sl.check(make(FIELDS, add, start_pass=start_pass), ROWS, engine=engine)

    @pytest.mark.parametrize(
        "draw",
        [
            lambda: np.random.RandomState(0).normal(),
            lambda: scipy.stats.norm.rvs(random_state=0),
            lambda: scipy.stats.t(3).rvs(random_state=0),
            lambda: scipy.stats.qmc.Sobol(1, seed=0).random()[0, 0],
            lambda: copy.deepcopy(np.random.default_rng(0)).normal(),
            lambda: random.Random(0).random(),
        ],
    )
    def test_a_constant_seed_gives_a_constant(self, make, draw):
        def update(self, state, x, step):
            state.a[0] = draw()

        assert make(FIELDS, update).run(ROWS[:3], engine="python").estimate["a"][0] == pytest.approx(draw(), abs=1e-6)


def write_entry(array):
    array[0] = 1.0


def add_in_place(array):
    array += 1.0


def write_output(array):
    np.add(array, 1.0, array)


def write_view(array):
    array.reshape(1, 3).T[0, 0] = 1.0


WRITERS = [write_entry, add_in_place, write_output, write_view, lambda a: a.fill(1.0), lambda a: a[::-1].sort()]


class TestReadOnly:
    @pytest.mark.parametrize("write", WRITERS)
    def test_sample(self, leaks, write):
        before = ROWS.copy()
        leaks(lambda self, state, x, step: write(x), "read-only")
        assert np.array_equal(ROWS, before)

    @pytest.mark.parametrize("write", WRITERS[:2])
    def test_per_pass_field(self, leaks, write):
        leaks(lambda self, state, x, step: write(state.p), "read-only")

    def test_assigning_a_per_pass_field(self, leaks):
        def update(self, state, x, step):
            state.p = x

        leaks(update, "'p', which is per_pass")

    @pytest.mark.filterwarnings("ignore::streamlb.EngineWarning")
    @pytest.mark.parametrize("engine", ["auto", "python"])
    def test_unlocking_or_looking_behind_the_sample_has_no_effect(self, make, engine):
        def update(self, state, x, step):
            state.a[0] += x.base is not None
            for array in (x, state.p):
                array.flags.writeable = True
                array[0] = 5.0

        samples = ROWS.copy()
        run = make(FIELDS, update).run(samples, engine=engine)
        assert not run.state.any()
        assert np.array_equal(samples, ROWS)

    def test_reading_the_data_set_itself(self, leaks):
        tail = ROWS[100:]
        leaks(lambda self, state, x, step: add(self, state, ROWS[-1], step), "reach the samples through 'ROWS'")
        leaks(add, "reach the samples through 'tail'", estimate=lambda self, state, step: tail.mean())

    def test_a_probe_for_a_whole_pass_sees_only_per_pass_fields(self, make, engine):
        algorithm = make(FIELDS, add, probe=lambda self, state, step: sl.PowerProbe(state.a), probes_each_sample=False)
        with pytest.raises(sl.StateLeakError, match="probe used field 'a'.*probes_each_sample"):
            algorithm.run(np.ones((4, 3, 3)), engine=engine)


class TestKeptReferences:
    @pytest.mark.parametrize("pick", [lambda state, x: state.a, lambda state, x: x, lambda state, x: state])
    def test_keeping_one(self, leaks, pick):
        kept = {}

        def update(self, state, x, step):
            kept["it"] = pick(state, x)

        leaks(update, "kept")

    def test_an_observer_cannot_change_the_state(self, make, engine):
        algorithm, seen = make(FIELDS, add), []

        def observe(state):
            seen.append(state.a.copy())
            state.a[:] = 0

        run = algorithm.run(ROWS, engine=engine, observe=observe, every=50)
        assert run.state == algorithm.run(ROWS, engine=engine).state
        np.testing.assert_allclose(seen, np.cumsum(ROWS, axis=0)[49::50], atol=1e-4)

    def test_uninitialised_memory_carries_nothing(self, make):
        def update(self, state, x, step):
            scratch = np.empty(3)
            state.a += scratch
            scratch[:] = x

        assert not make(FIELDS, update).run(ROWS, engine="numba").state.any()


def infinite(self, state, x, step):
    state.a = x + (np.inf if step.i == 7 else 0.0)


def unknown_write(self, state, x, step):
    state.b = x


def unknown_read(self, state, x, step):
    state.a += state.b


def too_deep(self, state, x, step):
    state.a = np.outer(x, x)


def complex_value(self, state, x, step):
    state.a = x * 1j


class Faulty(sl.MemoryBoundedAlgorithm):
    """The faults that show only as compiled code runs. A parameter picks one, so that all share a compilation."""

    fault: int

    def layout(self, shape, n):
        return FIELDS

    def update(self, state, x, step):
        if self.fault == 0:
            state.a[1] = np.nan if step.i == 7 else 0.0
        elif self.fault == 1:
            infinite(self, state, x, step)
        elif self.fault == 2:
            state.a = x[:1]
        elif self.fault == 3:
            state.a[step.i] = 1.0
        elif self.fault == 4:
            state.a[0] = x[step.i]
        elif self.fault == 5:
            state.a[0] = x[np.array([0, step.i])].sum()

    def estimate(self, state, step):
        return state.a


class TestBadWrites:
    @pytest.mark.parametrize(
        ("fault", "message"),
        [
            (0, "'a' became nan in update at pass 0, sample 7"),
            (1, "'a' became inf in update at pass 0, sample 7"),
            (2, r"shape \(3,\), and was given shape \(1,\)"),
            *((fault, "index 3 is out of bounds.* sample 3") for fault in (3, 4, 5)),
        ],
    )
    def test_refused_as_it_runs(self, engine, fault, message):
        with pytest.raises(sl.StateLeakError, match=message):
            Faulty(fault=fault).run(ROWS, engine=engine)

    @pytest.mark.parametrize(
        ("update", "message"),
        [
            (unknown_write, r"no field 'b' \(it has a, p\)"),
            (unknown_read, "no field 'b'"),
            (too_deep, r"given shape \(3, 3\)"),
            (complex_value, "only real numbers"),
        ],
    )
    def test_refused(self, leaks, update, message):
        leaks(update, message)

    def test_adding_an_array_of_another_length(self, make, engine):
        with pytest.raises(ValueError, match="broadcast"):
            make(FIELDS, add).run(ROWS[:, :2], engine=engine)

    def test_saturation_does_not_hide_infinity(self, make, engine):
        with pytest.raises(sl.StateLeakError, match="became inf"):
            make({"a": sl.Fixed(3, 32, 9.0, overflow="saturate")}, infinite).run(ROWS, engine=engine)


@pytest.mark.parametrize("go_on", [lambda live: live.feed(ROWS), lambda live: live.estimate()])
def test_a_constant_that_is_edited_between_feeds_stops_that_run_alone(make, go_on):
    rate = 1.0
    algorithm = make(FIELDS, lambda self, state, x, step: add(self, state, rate * x, step))
    live = algorithm.start(3, engine="python")
    live.feed(ROWS[:2])
    rate = 0.0
    with pytest.raises(sl.StateLeakError, match="'rate' changed during the run"):
        go_on(live)
    assert not algorithm.run(ROWS[:2], engine="python").state.any()


def test_code_that_is_replaced_in_place_is_not_run_again(make, engine):
    def update(self, state, x, step):
        state.a -= x

    algorithm = make(FIELDS, update)
    before = algorithm.run(ROWS[:2], engine=engine).estimate["a"]
    update.__code__ = add.__code__
    assert algorithm.run(ROWS[:2], engine=engine).estimate["a"] == pytest.approx(-before)


def test_a_named_tuple_gives_the_guard_nothing_to_reread_or_trace(make):
    Pair = collections.namedtuple("Pair", "low high")

    def update(self, state, x, step):
        state.total += Pair(x, 2 * x).high

    watchlist = Watchlist(make({"total": sl.Int((), 8)}, update), ["update"])
    assert not watchlist.may_use_entropy
    assert not any(watch.large for watch in watchlist.values)
