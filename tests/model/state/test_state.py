"""Fields act like ordinary attributes, and are on their grids after every sample, on both engines."""

import numpy as np
import pytest

import streamlb as sl

ROWS = np.arange(1.0, 13.0).reshape(4, 3)


def whole_numbers(shape=3, **options):
    return sl.Fixed(shape, bits=16, limit=2.0**15 - 1, **options)


@pytest.mark.slow
def test_attribute_semantics(make, engine):
    def update(self, state, x, step):
        state.a += x
        state.a[0] = step.i
        state.a, state.b = state.b, state.a
        old = state.c
        state.c = 2 * x
        state.previous = old
        state.filled = step.i
        state.count += 1
        state.copied = x
        state.copied[1] += 1
        scratch = np.zeros(3)
        state.alias = scratch
        scratch[2] = 7
        state.turned = state.turned[::-1] + np.array([1, 0, 0])
        state.matrix[1] = x

    names = ["a", "b", "c", "previous", "filled", "copied", "alias", "turned"]
    fields = {name: whole_numbers() for name in names} | {"count": sl.Int((), 8), "matrix": whole_numbers((2, 3))}
    found = make(fields, update).run(ROWS, engine=engine).estimate
    expected = {
        "a": [2, 10, 12],
        "b": [3, 16, 18],
        "c": [20, 22, 24],
        "previous": [14, 16, 18],
        "filled": [3, 3, 3],
        "copied": [10, 12, 12],
        "alias": [0, 0, 7],
        "turned": [2, 0, 2],
        "count": 4,
        "matrix": [[0, 0, 0], [10, 11, 12]],
    }
    assert {name: np.asarray(value).tolist() for name, value in found.items()} == expected


def add(self, state, x, step):
    state.total += x


def test_rounding_follows_every_sample(make, engine):
    algorithm = make({"total": whole_numbers(())}, add)
    with pytest.warns(sl.RoundingWarning, match="100% of the updates to field 'total'"):
        run = algorithm.run(np.full(1000, 0.4), engine=engine)
    assert (run.estimate["total"], run.lost) == (0, {"total": 1.0})
    with pytest.warns(sl.RoundingWarning, match="enlarged the updates to .* by 67%"):
        run = algorithm.run(np.full(1000, 0.6), engine=engine)
    assert (run.estimate["total"], run.lost) == (1000, {"total": pytest.approx(-2 / 3)})


def test_stochastic_rounding_keeps_small_updates_and_agrees_between_engines(make):
    algorithm = make({"total": whole_numbers((), rounding="stochastic")}, add)
    samples = np.full(4000, 0.25)
    runs = [algorithm.run(samples, engine=engine, seed=5) for engine in ("numba", "python")]
    assert runs[0].state == runs[1].state != algorithm.run(samples, seed=6).state
    assert abs(runs[0].estimate["total"] - 1000) < 4 * np.sqrt(4000 * 0.25 * 0.75)
    assert runs[0].lost == runs[1].lost
    assert runs[0].lost["total"] == pytest.approx(np.sqrt(4000 * 0.25 * 0.75) / runs[0].estimate["total"], rel=0.02)


def test_overflow_names_the_field_pass_sample_and_value(make, engine):
    algorithm = make({"total": sl.Fixed((), 16, 4.0)}, add, passes=3)
    with pytest.raises(sl.StateOverflowError, match=r"'total' reached 4\.49.* pass 1, sample 3, past its limit 4;"):
        algorithm.run(np.full(5, 0.5) - 1e-3, engine=engine)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("declared", "largest"),
    [
        (sl.Fixed(2, 4, 7.0, overflow="saturate"), 7),
        (sl.Float(2, 2, 2, overflow="saturate"), 3.5),
        (sl.Int(2, 4, overflow="saturate"), 7),
    ],
)
def test_saturation_is_counted(make, engine, declared, largest, tolerate_losses):
    run = make({"total": declared}, add).run([[9, 1], [1e6, 1], [0, 1]], engine=engine)
    assert (run.estimate["total"].tolist(), run.saturated) == ([largest, 3], {"total": 2})


def test_saturation_survives_a_value_whose_rounding_overflows(make, engine):
    run = make({"total": sl.Fixed(2, 40, 7.0, overflow="saturate")}, add).run([[-1e308, 7]], engine=engine)
    assert (run.estimate["total"].tolist(), run.saturated) == ([-7, 7], {"total": 1})


def write_five_ways(self, state, x, step):
    way, value = x[0], x[1]
    if way == 0:
        state.n[1] += value
    elif way == 1:
        view = state.n[1:]
        view[0] = value
    elif way == 2:
        state.n += value
    elif way == 3:
        state.n = state.n + np.array([0.0, value])
    else:
        state.n.fill(value)


@pytest.mark.parametrize("way", range(5))
def test_a_fraction_is_never_truncated(make, engine, way):
    algorithm = make({"n": sl.Int(2, 8)}, write_five_ways)
    assert algorithm.run([[way, 3.0]], engine=engine).estimate["n"][1] == 3
    with pytest.raises(sl.StateLeakError, match=r"'n' is an integer field, and was given \d\.5"):
        algorithm.run([[way, 1.0], [way, 2.5]], engine=engine)


def test_truncating_into_scratch_is_allowed(make, engine):
    def update(self, state, x, step):
        bins = np.zeros(1, np.int64)
        bins[0] = x
        state.total += bins[0]

    assert make({"total": sl.Int((), 8)}, update).run([1.5, 2.0, 3.9], engine=engine).estimate["total"] == 6


def test_bits_flip(make, engine):
    def update(self, state, x, step):
        state.parity ^= x > 4
        state.parity[0] ^= 1
        state.flag = not state.flag

    run = make({"parity": sl.Bits(3), "flag": sl.Bits(())}, update).run(ROWS[:3], engine=engine)
    assert run.state.to01() == "0001"


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize(("bits", "signed"), [(54, True), (63, False), (64, True), (64, False)])
def test_wide_integers_are_exact_and_never_wrap(make, engine, shape, bits, signed):
    declared = sl.Int(shape, bits, signed=signed)
    algorithm, top = make({"total": declared}, add, sample_dtype=np.int64), declared.bounds[1]
    samples = [top // 2, top // 2, 1]
    assert np.ravel(algorithm.run(samples, engine=engine).estimate["total"]).tolist()[0] == top
    with pytest.raises(sl.StateOverflowError, match=str(top + 1)):
        algorithm.run([*samples, 1], engine=engine)
    with pytest.raises(sl.StateOverflowError):
        algorithm.run([-1] if not signed else [-top, -2], engine=engine)


def test_a_list_of_large_unsigned_integers_keeps_its_low_bits(make, engine):
    def start_pass(self, state, step):
        state.a = [0, 2**63 + 1]
        state.b += [1, 2**63 + 3]

    fields = {name: sl.Int(2, 64, signed=False) for name in "ab"}
    found = make(fields, lambda self, state, x, step: None, start_pass=start_pass).run([0], engine=engine).estimate
    assert (found["a"].tolist(), found["b"].tolist()) == ([0, 2**63 + 1], [1, 2**63 + 3])


@pytest.mark.slow
@pytest.mark.parametrize("rounding", ["nearest", "stochastic"])
def test_rounding_only_the_written_entries_equals_rounding_all(make, rounding, tolerate_losses):
    def update(self, state, x, step):
        for row in range(3):
            state.table[row, step.shared.child(row).integer(400, x[0]) - 400] += x[1]
        if step.i % 50 == 0:
            for j in range(1200):
                state.table[j // 400, j % 400] += 0.375

    algorithm = make({"table": whole_numbers((3, 400), rounding=rounding)}, update)
    rng = np.random.default_rng(0)
    samples = np.column_stack([rng.integers(0, 50, 200), rng.integers(0, 32, 200) / 8])
    fast, slow = (algorithm.run(samples, engine=engine) for engine in ("numba", "python"))
    assert fast.state == slow.state
    assert fast.estimate["table"].sum() > 900


def test_budget(make):
    algorithm = make({"total": whole_numbers()}, add)
    assert algorithm.run(ROWS, memory=48, engine="python").profile.s == algorithm.describe(3, 4).s == 48
    with pytest.raises(sl.MemoryBudgetError, match="48 bits .*total: 48.* budget of 47"):
        algorithm.run(ROWS, memory=47)


def test_a_state_too_big_to_simulate_is_described_but_refused(make):
    algorithm = make({"total": sl.Bits((10**6, 10**6))}, add)
    assert algorithm.describe(3, 4).s == 10**12
    with pytest.raises(sl.InputError, match="8 TB"):
        algorithm.run(ROWS)


def test_no_state_at_all(make, engine):
    run = make({}, lambda self, state, x, step: None).run(ROWS, engine=engine)
    assert (len(run.state), run.profile.product) == (0, 0)


def test_rare_updates_that_are_lost_are_noticed(make, engine):
    def update(self, state, x, step):
        state.total += x

    samples = np.zeros(3000)
    samples[[700, 701, 2222]] = 0.3
    algorithm = make({"total": sl.Fixed((), 8, 100.0)}, update)
    for chunks in ({}, {"observe": lambda state: None, "every": 50}):
        with pytest.warns(sl.RoundingWarning, match="100%"):
            assert algorithm.run(samples, engine=engine, **chunks).estimate == {"total": 0}


def test_a_returned_value_is_not_dropped(make, engine):
    with pytest.raises(sl.InputError, match="sample 0 returned a value"):
        make({"total": sl.Int((), 8)}, lambda self, state, x, step: state.total + x).run([1], engine=engine)


@pytest.mark.slow
def test_a_float_past_two_to_the_53_is_not_taken_for_an_integer(make, engine):
    def update(self, state, x, step):
        state.keys = np.where(x > 0, x, 0.0)

    with pytest.raises(sl.StateLeakError, match="low bits"):
        make({"keys": sl.Int(1, 64)}, update, sample_dtype=np.int64).run([[2**60 + 1]], engine=engine)


def test_rounding_noise_without_bias_is_no_loss(make, engine):
    def update(self, state, x, step):
        state.total += x

    algorithm = make({"total": sl.Fixed((), 12, 2047.0)}, update)
    assert abs(algorithm.run(np.random.default_rng(0).normal(0, 5, 500), engine=engine).lost["total"]) < 0.1
