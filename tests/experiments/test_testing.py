"""Testing problems, and levels near 1."""

import numpy as np
import pytest
from scipy import stats

import streamlb as sl
from streamlb.problems import Test
from tests.experiments.calibration import calibrate, signs_at
from tests.experiments.subjects import Signs, Sum


class Coin(sl.Problem):
    p: float

    def plant(self, rng):
        return self.p

    def draw(self, rng, n):
        return (rng.random((n, 1)) < self.p) * 1.0


class Heads(Sum):
    least: int = 6

    def estimate(self, state, step):
        return state.total[0] > self.least - 0.5


class Majority(Sum):
    def estimate(self, state, step):
        return state.total[0] > step.N / 2 + 0.25


COINS = Test(null=Coin(p=0.3), planted=Coin(p=0.6))


def test_each_kind_of_error_has_its_exact_interval_and_a_seed_replays_its_trial():
    result = sl.sweep(COINS, Heads(), {"N": 10}, trials=1000, confidence=0.999)
    (row,) = result.table.itertuples()
    false_alarm, miss = stats.binom.sf(5, 10, 0.3), stats.binom.cdf(5, 10, 0.6)
    assert row.false_alarm_low < false_alarm < row.false_alarm_high < row.miss_low < miss < row.miss_high
    assert row.rate == pytest.approx(1 - (row.false_alarm + row.miss) / 2)
    exact = stats.binomtest(round(500 * row.miss), 500).proportion_ci(0.999)
    assert (row.miss_low, row.miss_high) == pytest.approx(exact)
    assert list(result.trials.seed % 2) == [0, 1] * 500
    for trial in result.trials[:20].itertuples():
        problem = Test(null=COINS.null, planted=COINS.planted, seed=trial.seed)
        assert problem.success(Heads().run(problem.stream(10)).estimate) == trial.success
    assert "false_alarm" in repr(result)
    assert "alternate" in " ".join(result.methods)


@pytest.mark.slow
def test_searches_look_for_two_thirds():
    def test(gap):
        return Test(null=Coin(p=0.5 - gap), planted=Coin(p=0.5 + gap))

    result = sl.sweep(test, Majority(), {"gap": 0.03}, precision=0.5)
    assert result.method["level"] == 2 / 3
    assert result.table.N_low[0] < (stats.norm.ppf(2 / 3) / 0.06) ** 2 < result.table.N_high[0]
    assert sl.least(COINS, Heads, "least", n=10, values=[0, 1, 5]).value == 5
    assert sl.sweep(COINS, Heads(), {"N": 2}, trials=2, level=0.9).method["level"] == 0.9


@pytest.mark.slow
def test_a_level_of_0_999_gets_the_trials_that_it_needs():
    assert calibrate(signs_at(0.999), 3, level=0.999).coverage == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Test(null=Coin, planted=Coin(p=0.5)), "give an instance"),
        (lambda: COINS.success(0.7), "needs a decision"),
        (lambda: COINS.success(np.ones(2)), "needs a decision"),
        (lambda: sl.sweep(Test(null=Signs(d=2), planted=Signs(d=3)), Heads(), {"N": 2}), "one shape"),
        (lambda: sl.sweep(COINS, Heads(), {"N": 2}, scores={"miss": max}), "name of a column"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(sl.InputError, match=message):
        make()


class Ladder(sl.MemoryBoundedAlgorithm):
    states: int = 3
    copies: int = 1

    def layout(self, shape, n):
        return {f"rung{copy}": sl.States(self.states) for copy in range(self.copies)}

    def update(self, state, x, step):
        pass

    def estimate(self, state, step):
        return True


def test_tables_count_states_and_leave_an_axis_of_that_name_alone():
    def table(grid):
        result = sl.sweep(COINS, Ladder, {"N": 1} | grid, trials=1, engine="python")
        assert all(name in repr(result).splitlines()[1] for name in result.table.filter(like="states"))
        return result.table.filter(regex="^s$|states").to_dict("list")

    assert table({"copies": [1, 2]}) == {"s": [2, 4], "states": [3, 9]}
    assert table({"states": [3, 5]}) == {"states": [3, 5], "s": [2, 3]}
    assert table({"states": 5, "copies": 2}) == {"states": [5], "s": [6], "states_in_all": [25]}
