"""Fact 1: the relay is the streaming algorithm, bit for bit."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import protocols
import streamlb as sl
from streamlb.model import witness
from streamlb.model._engine import plan
from streamlb.model._engine.compiled import CompiledUpdate

ENGINES = ("numba", "python")


class Mixer(sl.MemoryBoundedAlgorithm):
    """Uses every hook, every format, both kinds of coin and the global indices, so any slip changes its state."""

    widths: tuple = (12, 9, 7, 10)
    limit: float = 4.0
    rounding: str = "nearest"

    def layout(self, shape, n):
        a, b, c, d = self.widths
        return {
            "fixed": sl.Fixed(shape, a, self.limit, rounding=self.rounding, overflow="saturate"),
            "block": sl.BlockFloat(shape, b, rounding=self.rounding),
            "real": sl.Float((), 8, c, rounding=self.rounding),
            "count": sl.Int((), d, overflow="saturate"),
            "flags": sl.Bits(3),
            "held": sl.BlockFloat(shape, b, per_pass=True),
        }

    def start_pass(self, state, step):
        state.held = state.block + step.coins.normals(step.shape)

    def update(self, state, x, step):
        for j in range(x.size):
            state.fixed[j] = 0.9 * state.fixed[j] + x[j] * step.coins.uniform(j)
            state.block[j] += x[j] * state.held[j] / step.N
        state.real += x[0] * step.shared.normal(step.i)
        state.count += 1 + step.t if x[0] > 0 else -1
        state.flags[step.i % 3] ^= int(x[0] > 0)

    def end_pass(self, state, step):
        state.real = state.real / 2 + step.coins.uniform()

    def estimate(self, state, step):
        return np.append(state.fixed + state.block, [state.real, state.count, step.coins.uniform()])


class ByAdvance(protocols.StateRelay):
    """A subclass takes each turn through `write`, as a Dask worker does."""


def divisors(total):
    return [m for m in range(1, total + 1) if total % m == 0]


def assert_relays(algorithm, samples, seed, engine):
    run = algorithm.run(samples, seed=seed, engine=engine)
    N, T, s = run.profile.N, run.profile.T, run.profile.s
    assert run.engine == engine
    for m in divisors(N):
        result = protocols.StateRelay(algorithm=algorithm, machines=m, engine=engine).run(samples, seed=seed)
        assert result.parameters == protocols.BlackboardParameters(m, N // m, s * T)
        assert len(result.transcript) == m * s * T == result.resources["product"]
        assert result.transcript[-s:] == result.turns[-1].bits == run.state
        assert [turn.machine for turn in result.turns] == list(range(m)) * T
        np.testing.assert_array_equal(result.estimate, run.estimate)
    assert (
        ByAdvance(algorithm=algorithm, machines=N, engine=engine).run(samples, seed=seed).transcript
        == result.transcript
    )


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rounding", ["nearest", "stochastic"])
@pytest.mark.filterwarnings("ignore::streamlb.RoundingWarning")
@settings(max_examples=20)
@given(
    widths=st.tuples(*[st.integers(2, 52)] * 4),
    limit=st.floats(0.01, 100),
    passes=st.integers(1, 3),
    shape=st.tuples(st.sampled_from([1, 7, 12, 18, 24]), st.integers(1, 6)),
    seed=st.integers(0, 2**40),
)
def test_random_layouts_and_data_for_every_divisor(engine, rounding, widths, limit, passes, shape, seed):
    algorithm = Mixer(widths=widths, limit=limit, rounding=rounding, passes=passes)
    assert_relays(algorithm, np.random.default_rng(seed).standard_normal(shape), seed, engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("matrix_free", [False, True])
@pytest.mark.filterwarnings("ignore::streamlb.RoundingWarning")
@settings(max_examples=12)
@given(
    make=st.sampled_from([sl.PartialTrace, sl.TensorPower, lambda **given: sl.PartialTrace(symmetrize=True, **given)]),
    bits=st.integers(4, 52),
    d=st.integers(2, 5),
    total=st.sampled_from([6, 12, 20]),
    seed=st.integers(0, 1000),
)
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_tensor_streams_for_every_divisor(engine, matrix_free, make, bits, d, total, seed):
    stream = sl.TensorPCA(d=d, k=4, seed=seed).stream(total, matrix_free=matrix_free)
    assert_relays(make(passes=3, bits=bits), stream, seed, engine)


def test_each_message_is_the_state_after_that_machines_samples():
    samples, algorithm, seen = np.random.default_rng(0).standard_normal((12, 3)), Mixer(passes=2), []
    algorithm.run(samples, observe=seen.append, every=4)
    result = protocols.StateRelay(algorithm=algorithm, machines=3).run(samples)
    assert len(seen) == 6
    for message, state in zip(result.turns, seen, strict=True):
        np.testing.assert_equal(vars(message.fields), vars(state))


def test_a_machine_goes_on_from_the_bits_that_it_is_given():
    samples, algorithm = np.random.default_rng(0).standard_normal((12, 3)), Mixer()
    other = algorithm.advance(None, -samples[:4], t=0, n=12)
    run = sl.model.Handover(algorithm, sl.Source(samples), 0, "auto")
    assert run.advance(None, 0, 0, 4) != other
    assert run.advance(other, 0, 4, 8) == algorithm.advance(other, samples[4:8], t=0, start=4, n=12)


@pytest.mark.parametrize("relay", [protocols.StateRelay, ByAdvance])
def test_a_relay_of_refuted_code_starts_again_in_python(relay, tmp_path, monkeypatch):
    class Total(sl.MemoryBoundedAlgorithm):
        def layout(self, shape, n):
            return {"total": sl.Fixed((), 32, 2.0**31 - 1)}

        def update(self, state, x, step):
            state.total += x

        def estimate(self, state, step):
            return state.total

    absorb = CompiledUpdate.absorb
    monkeypatch.setattr(CompiledUpdate, "absorb", lambda loop, memory, x, *rest: absorb(loop, memory, x + 1, *rest))
    monkeypatch.setattr(witness, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(witness, "_refuted", {})
    monkeypatch.setattr(plan, "_witnesses", {})
    with pytest.warns(sl.EngineWarning, match="differed from Python"):
        assert relay(algorithm=Total(), machines=3).run([7.0] * 6).estimate == 42


def test_integer_samples_stay_exact():
    class Total(sl.MemoryBoundedAlgorithm):
        sample_dtype = np.int64

        def layout(self, shape, n):
            return {"total": sl.Int((), 62)}

        def update(self, state, x, step):
            state.total += x

        def estimate(self, state, step):
            return state.total

    relay = protocols.StateRelay(algorithm=Total(), machines=2, engine="python")
    assert relay.run([2**59 + 1, 1, 1, 4]).estimate == 2**59 + 7


@pytest.mark.parametrize(("total", "m", "offer"), [(100, 7, "5 or 10"), (13, 4, "1 or 13"), (6, 9, "6")])
def test_machines_must_divide_the_samples(total, m, offer):
    with pytest.raises(sl.InputError, match=f"machines={m} does not divide N = {total}; use {offer} machines"):
        protocols.StateRelay(algorithm=Mixer(), machines=m).run(np.ones((total, 2)))


def test_a_huge_transcript_is_refused_before_any_work():
    stream = sl.TensorPCA(d=128, k=4).stream(10**6, matrix_free=True)
    with pytest.raises(sl.InputError, match=r"would take 12\.\d GB.*transcript='discard'"):
        protocols.StateRelay(algorithm=sl.PartialTrace(passes=12), machines=10**6).run(stream)


def test_discarding_keeps_the_counts_and_holds_no_board():
    samples, algorithm = np.random.default_rng(0).standard_normal((400, 500)), Mixer(widths=(50, 50, 7, 10))
    relay = protocols.StateRelay(algorithm=algorithm, machines=400)
    kept = relay.run(samples)
    tracemalloc.start()
    result = relay.run(samples, transcript="discard")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(kept.transcript) / 8 / 4
    assert (result.transcript, result.resources, len(result.turns)) == (None, kept.resources, 400)
    assert result.turns[-1] == kept.turns[-1]
    for use in (lambda: result.turns[0], result.replay):
        with pytest.raises(sl.InputError, match="transcript='keep'"):
            use()


def test_a_leaky_algorithm_is_caught_through_the_relay():
    seen = []

    class Leaky(Mixer):
        def end_pass(self, state, step):
            seen.append(state.real)

    with pytest.raises(sl.StateLeakError, match="seen"):
        protocols.StateRelay(algorithm=Leaky(), machines=2, engine="python").run(np.ones((4, 2)))


def test_a_bad_row_is_named_by_its_place_among_all_the_samples():
    samples = np.ones((12, 2))
    samples[9, 1] = np.nan
    with pytest.raises(sl.InputError, match="row 9"):
        protocols.StateRelay(algorithm=Mixer(), machines=3).run(samples)


@pytest.mark.parametrize("given", [{"machines": 0}, {"machines": 2.5}, {"algorithm": Mixer}, {"engine": "c"}])
def test_bad_parameters(given):
    with pytest.raises(sl.InputError, match=next(iter(given))):
        protocols.StateRelay(**{"algorithm": Mixer(), "machines": 2} | given)
