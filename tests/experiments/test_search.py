"""The searches, on coin flips whose success rate is known."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from streamlb.experiments.inference.curve import binomial_interval, verdict
from streamlb.experiments.inference.search import RateSearch
from streamlb.experiments.inference.threshold import ThresholdSearch
from streamlb.experiments.options import Options
from tests.experiments.calibration import CURVES, TRAPS, bisection_trials, calibrate, case, drive, mistakes, searched


@pytest.mark.slow
def test_the_interval_covers_as_often_as_it_claims_with_half_the_trials_of_bisection():
    curve = CURVES["logistic in ln N, slope 2"]
    coverage, error, trials = calibrate(curve, 150)
    assert 0.90 <= coverage <= 0.99
    assert error < 1.25 * math.log(1.2)
    assert trials <= bisection_trials(curve, error, runs=1000) / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAPS)
def test_a_misleading_curve_seldom_gives_a_wrong_threshold(name):
    wrong, censored, _ = mistakes(TRAPS[name], 60)
    assert wrong <= 0.05
    assert censored <= 0.05 or name == "levels off at 0.45"


@pytest.mark.parametrize(("rate", "mistake", "chance"), [(0.5, True, 0.01), (0.6, False, 0.04), (0.45, True, 0.002)])
def test_the_exact_chance_of_a_wrong_verdict_however_often_it_is_consulted(rate, mistake, chance):
    undecided, wrong = np.ones(1), 0.0
    for trials in range(1, 200):
        undecided = np.convolve(undecided, [1 - rate, rate])
        verdicts = np.array([verdict(successes, trials) for successes in range(trials + 1)])
        wrong += undecided[verdicts == mistake].sum()
        undecided[np.not_equal(verdicts, None)] = 0
    assert chance / 4 < wrong < chance


def test_a_search_cut_short_finds_nothing_without_evidence():
    searches = [searched(lambda n: 0.45 * (n > 20), seed, trials=150) for seed in range(40)]
    assert {search.threshold().status for search in searches} == {"unfinished"}


@pytest.mark.slow
def test_a_lower_confidence_covers_less_often():
    coverage = calibrate(CURVES["all 16 signs of a Gaussian mean"], 80, confidence=0.6, precision=0.05).coverage
    assert 0.45 <= coverage <= 0.75


def test_trials_are_spent_near_the_threshold():
    search = searched(lambda n: expit(2 * math.log(n / 5000)), precision=0.1)
    _, _, low, high = search.threshold()
    assert high / low <= 1.1**2 + 1e-3
    assert sum(search.count(n) for n in search.trials if 2500 <= n <= 10_000) > 0.85 * search.spent


@pytest.mark.parametrize("edge", [2, 3, 17, 1000, 1024, 1025])
def test_a_step_is_found(edge):
    status, n, low, high = searched(lambda n: n >= edge, precision=0.001).threshold()
    assert status == "found"
    assert edge / 1.002 <= low <= min(n, edge) <= max(n, edge) <= high <= edge * 1.002


def test_only_accepted_sizes_are_tried():
    search = ThresholdSearch(
        case(accepted=lambda n: -(-n // 48) * 48), Options.of({"precision": 0.01}).for_thresholds()
    )
    assert drive(search, lambda n: n >= 500).threshold().n == 528
    assert all(n % 48 == 0 for n in search.trials)


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_a_rate_that_stays_low_is_censored(rate, seed):
    search = searched(lambda n: rate, seed, max_n=3000)
    assert search.threshold().n is None
    assert max(search.trials) <= 3000


def test_a_threshold_past_the_range_is_censored_at_its_end():
    assert searched(lambda n: expit(4 * math.log(n / 20_000)), max_n=3000).threshold() == ("above", None, 3000, None)


def test_success_at_the_least_n_is_censored_below():
    search = searched(lambda n: 0.95, min_n=10)
    assert search.threshold()[:2] == ("below", None)
    assert min(search.trials) == 10


def bump(height, rise, fall):
    return lambda n: height * expit(6 * math.log(n / rise)) * expit(-6 * math.log(n / fall))


@pytest.mark.parametrize("fall", [3000, 700], ids=["wide", "about one doubling"])
def test_the_first_crossing_is_found_when_success_comes_and_goes(fall):
    rate = bump(1.0, 300, fall)
    truth = next(n for n in range(1, 1000) if rate(n) >= 0.5)
    found = [searched(rate, seed).threshold() for seed in range(20)]
    assert sum(status == "found" and low <= truth <= high for status, _, low, high in found) >= 17


def test_a_peak_below_one_half_is_noticed_and_the_search_does_not_run_away():
    searches = [searched(bump(0.35, 100, 1000), seed) for seed in range(20)]
    assert all(search.threshold().n is None for search in searches)
    assert sum(search.stop == "falls" and max(search.trials) <= 2**16 for search in searches) >= 18


def test_lucky_guesses_at_small_n_do_not_end_the_climb():
    def rate(n):
        return 0.1 + 0.9 * expit(3 * math.log(n / 50_000))

    assert all(searched(rate, seed, precision=0.5).threshold().status == "found" for seed in range(30))


def test_the_limit_on_trials_holds():
    for limit in 1, 7, 30, 100:
        search = searched(lambda n: expit(math.log(n / 50)), trials=limit, precision=0.01)
        assert (search.stop, search.spent <= limit) == ("trials", True)


@pytest.mark.parametrize(("wins", "trials"), [(0, 1), (0, 30), (7, 30), (30, 30), (499, 1000)])
def test_the_binomial_interval_is_clopper_pearson(wins, trials):
    exact = stats.binomtest(wins, trials).proportion_ci(0.9, "exact")
    assert np.allclose(binomial_interval(wins, trials, 0.9), exact, atol=1e-9)


@pytest.mark.parametrize("rate", [0.03, 0.2, 0.5])
def test_a_rate_stopped_at_a_precision_is_still_covered(rate):
    options, covered = Options.of({"precision": 0.08, "trials": 1000}), 0
    for seed in range(400):
        search = drive(RateSearch(case(), options), lambda n: rate, seed)
        low, high = binomial_interval(search.successes[1], search.spent, 0.95)
        assert high - low <= 0.16
        assert search.spent < (120 if rate < 0.1 else 220)
        covered += low <= rate <= high
    assert covered >= 0.93 * 400
