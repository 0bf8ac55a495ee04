"""`sl.exact` against matrix powers, closed forms, every sequence of samples, and runs of the real engine."""

import collections
import dataclasses
import itertools
import math
import warnings

import numpy as np
import pytest
from scipy import stats

import streamlb as sl

COIN = {0: 0.4, 1: 0.6}
BYTE = sl.Int((), bits=8)


def machine(rule, declared=BYTE, **hooks):
    """An algorithm whose one field, which is also its estimate, becomes `rule(level, x, step)`."""

    def update(self, state, x, step):
        state.level = rule(state.level, x, step)

    own = {"layout": lambda self, shape, n: {"level": declared}, "estimate": lambda self, state, step: state.level}
    return type("Machine", (sl.MemoryBoundedAlgorithm,), own | {"update": update} | hooks)()


def walk(level, x, step):
    return min(63, max(0, level + (1 if x else -1)))


def test_64_states_over_10000_samples_equal_a_matrix_power():
    matrix = 0.501 * np.eye(64, k=1) + 0.499 * np.eye(64, k=-1) + np.diag([0.499, *[0] * 62, 0.501])
    law = sl.exact(machine(walk), {0: 0.499, 1: 0.501}, n=10_000)
    assert list(law.estimates) == list(law.flow.columns) == list(range(64))
    assert list(law.estimates.values()) == pytest.approx(np.linalg.matrix_power(matrix, 10_000)[0], rel=1e-9)
    assert law.flow.loc[70].to_numpy() == pytest.approx(np.linalg.matrix_power(matrix, 70)[0], rel=1e-9)


@pytest.mark.parametrize(
    "rises",
    [
        lambda level, step: step.coins.uniform() < 2.0**-level,
        lambda level, step: np.float64(2.0) ** -level >= step.coins.child(3).uniform(7),
        lambda level, step: step.coins.integer(2**level) == 0,
    ],
)
def test_the_morris_counter_has_its_known_mean_and_variance(rises):
    """Five bits can overflow in 1,000 samples, but not with a probability that shows."""
    counter = machine(lambda level, x, step: level + rises(level, step), sl.Int((), bits=5, signed=False))
    levels, shares = np.array(list(sl.exact(counter, {1: 1.0}, n=1000).estimates.items())).T
    assert shares @ (2**levels - 1) == pytest.approx(1000, rel=1e-10)
    assert shares @ (2**levels - 1 - 1000) ** 2 == pytest.approx(1000 * 999 / 2, rel=1e-10)


class Coin(sl.Problem):
    p: float

    def plant(self, rng):
        return self.p

    def draw(self, rng, n):
        return rng.random(n) < self.p


def test_a_rule_that_reads_i_reaches_the_best_success_of_three_states_and_trials_agree():
    def rule(level, x, step):
        heads = level + int(x)
        return heads if step.i < 2 else min(heads, 2) if step.i == 2 else max(heads - 1, 0)

    tester = machine(rule, sl.States(3), estimate=lambda self, state, step: state.level > 0)
    coins = {0: 0.75, 1: 0.25}, {0: 0.25, 1: 0.75}
    null, planted = (sl.exact(tester, coin, n=5).estimates for coin in coins)
    assert (null[False] + planted[True]) / 2 == sl.theory.best_test(*coins, states=3, n=5) == 909 / 1024
    test = sl.Test(null=Coin(p=0.25), planted=Coin(p=0.75))
    (row,) = sl.sweep(test, tester, {"N": 5}, trials=2000, engine="python").table.itertuples()
    assert 0.85 < row.rate_low < 909 / 1024 < row.rate_high < 0.92


class Busy(sl.MemoryBoundedAlgorithm):
    """Uses every hook, vector samples, rounding, saturation, and i in some states only."""

    def layout(self, shape, n):
        return {
            "mean": sl.BlockFloat(shape, bits=3),
            "count": sl.Int((), bits=2, overflow="saturate"),
            "gain": sl.Fixed((), bits=4, limit=1.0, per_pass=True),
        }

    def start_pass(self, state, step):
        state.gain = 3 / step.N

    def update(self, state, x, step):
        state.mean += state.gain * (x - state.mean)
        state.count += -step.i if state.count == 1 else int(x[0])

    def end_pass(self, state, step):
        state.mean *= 0.3 * step.i

    def estimate(self, state, step):
        return np.append(state.mean, state.count)


def test_it_equals_the_engine_on_every_sequence_of_samples():
    letters, expected = {(1, 0.3): 0.5, (0, -2): 0.3, (2, 1): 0.2}, collections.Counter()
    with warnings.catch_warnings(action="ignore", category=sl.RoundingWarning):
        for samples in itertools.product(letters, repeat=4):
            estimate = Busy().run(list(samples), engine="python").estimate
            expected[tuple(estimate)] += math.prod(map(letters.get, samples))
    assert sl.exact(Busy(), letters, n=4).estimates == pytest.approx(dict(expected), abs=1e-14)


def entangled(level, x, step):
    """One coin is asked several questions, and an integer is used as a number, an index and a key."""
    u, k = step.coins.uniform(), step.coins.integer(3)
    level += (0.2 < u <= 0.7) + (step.coins.uniform(0) > 0.5) + (step.coins.integer(6) >= 2.5) * np.arange(3)[k]
    return (level + 2 * k + np.maximum(k, 1) * (step.coins.uniform(k + 1) < x / 2)) % 7


@pytest.mark.slow
@pytest.mark.parametrize(
    "algorithm",
    [
        machine(entangled),
        machine(
            lambda level, x, step: step.coins.integer(3), estimate=lambda _, s, step: step.coins.integer(s.level + 1)
        ),
        *(
            machine(lambda level, x, step: level + 0.9 * x - 0.4, declared)
            for declared in (
                sl.Fixed((), bits=3, limit=1.0, rounding="stochastic", overflow="saturate"),
                sl.Float((), exponent=3, mantissa=1, rounding="stochastic"),
                sl.BlockFloat((), bits=3, rounding="stochastic"),
            )
        ),
    ],
)
def test_coins_and_stochastic_rounding_fall_as_in_the_engine(algorithm):
    law, runs = sl.exact(algorithm, COIN, n=3).estimates, 1500
    samples = np.random.default_rng(0).random((runs, 3)) < COIN[1]
    with warnings.catch_warnings(action="ignore", category=sl.RoundingWarning):
        seen = collections.Counter(algorithm.run(samples[r], seed=r, engine="python").estimate for r in range(runs))
    assert set(seen) <= set(law)
    assert sum(law.values()) == pytest.approx(1, abs=1e-14)
    assert min(stats.binomtest(seen[value], runs, share).pvalue for value, share in law.items()) > 1e-4


def test_stochastic_rounding_of_a_quarter_step_is_binomial():
    total = machine(lambda level, x, step: level + x / 4, sl.Fixed((), bits=6, limit=31.0, rounding="stochastic"))
    assert sl.exact(total, COIN, n=20).estimates == pytest.approx(dict(enumerate(stats.binom.pmf(range(21), 20, 0.15))))


def test_the_coins_of_the_first_and_last_hooks_are_averaged_too():
    @dataclasses.dataclass(frozen=True)
    class Verdict:
        level: int
        coin: int

    def start_pass(self, state, step):
        state.level = step.coins.integer(4) > 0

    def estimate(self, state, step):
        return Verdict(state.level, step.coins.integer(2))

    law = sl.exact(machine(lambda level, x, step: level, start_pass=start_pass, estimate=estimate), COIN, n=1)
    assert law.estimates == {Verdict(level, coin): (1 + 2 * level) / 8 for level in (0, 1) for coin in (0, 1)}


def swallowing(level, x, step):
    try:
        return int(step.coins.normal())
    except ValueError:
        return 0


def geometric(level, x, step):
    return next(j for j in itertools.count() if step.coins.uniform(j) > 0.5) > 3


@pytest.mark.parametrize(
    ("algorithm", "text"),
    [
        (machine(lambda level, x, step: step.coins.normals(2)[0] > 0), "coins.normals"),
        (machine(swallowing), "coins.normal"),
        (machine(lambda level, x, step: step.coins.key % 2), "coins.key"),
        (machine(lambda level, x, step: step.shared.integer(2)), "step.shared"),
        (machine(lambda level, x, step: 2 * step.coins.uniform() < 1), "coins.uniform"),
        (machine(lambda level, x, step: step.coins.uniform(0) < step.coins.uniform(1)), "coins.uniform"),
        (machine(lambda level, x, step: step.coins.uniform()), "coins.uniform"),
        (machine(walk, estimate=lambda self, state, step: [step.coins.uniform()]), "coins.uniform"),
        (machine(lambda level, x, step: step.coins.integer(2**40) % 2), "1,024 ways"),
        (machine(geometric), "1,024 ways"),
        (machine(lambda level, x, step: level + x / 9, sl.Fixed(2, 4, 7.0, rounding="stochastic")), "field 'level'"),
        (machine(walk, count_passes=lambda self, shape, n: 2), "makes 2 passes"),
        (machine(walk, probe=lambda self, state, step: sl.DenseProbe()), "probe"),
        (machine(walk, estimate=lambda self, state, step: lambda: 0), "is a function"),
        (machine(lambda level, x, step: 2 * level + x, sl.Int((), bits=60)), "32,768 states"),
        (machine(lambda level, x, step: (2 * level + x + step.i) % 128), "10,000,000 calls"),
    ],
)
def test_it_refuses_by_name_what_it_cannot_do_exactly(algorithm, text):
    with pytest.raises(sl.InputError, match=text):
        sl.exact(algorithm, COIN, n=50_000 if "calls" in text else 50)


def test_an_overflow_that_shows_and_a_leak_are_the_engines_errors():
    kept = []
    with pytest.raises(sl.StateOverflowError, match="'level' reached 4"):
        sl.exact(machine(lambda level, x, step: level + x, sl.Int((), bits=3)), COIN, n=4)
    with pytest.raises(sl.StateLeakError, match="kept"):
        sl.exact(machine(lambda level, x, step: kept.append(x) or len(kept)), COIN, n=4)


@pytest.mark.parametrize("law", [{}, {0: 0.5}, {0: -0.5, 1: 1.5}, {"a": 1.0}, {math.nan: 1.0}, {0: 0.5, (0, 1): 0.5}])
def test_a_bad_law_is_refused(law):
    with pytest.raises(sl.InputError):
        sl.exact(machine(walk), law, n=3)


def test_the_plot_shows_each_state_after_each_sample():
    ax = sl.exact(machine(walk), COIN, n=2).plot(sl.plots.new_figure().axes[0])
    assert np.allclose(ax.collections[0].get_array(), [[1, 0.4, 0.4], [0, 0.6, 0.24], [0, 0, 0.36]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("samples seen", "level")
