"""Rounding that harms an entry is noticed, and rounding that harms none is not."""

import numpy as np
import pytest

import protocols
import streamlb as sl


class Mean(sl.BlockFloatAlgorithm):
    field: object = None

    def layout(self, shape, n):
        return {"total": self.field or self.numbers(shape, n)}

    def update(self, state, x, step):
        state.total += x

    def estimate(self, state, step):
        return state.total / step.N


def mixed_units(n=5000, d=40, scale=1.0):
    """One column is 1e-6 of the rest."""
    means = np.full(d, 3e5)
    means[7] = 0.3
    return np.random.default_rng(1).normal(means, means / 5, (n, d)) * scale


def test_the_default_format_keeps_a_small_column():
    rows = mixed_units()
    assert np.allclose(Mean().run(rows).estimate, rows.mean(0), rtol=1e-4)
    assert np.allclose(protocols.QuantizedAverage(machines=5).run(rows).estimate, rows.mean(0), rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_one_lost_column_among_many_is_named(scale):
    with pytest.warns(sl.RoundingWarning, match=r"entry \[7\] of field 'total'"):
        run = Mean(bits=25).run(mixed_units(scale=scale))
    assert run.estimate[7] < 0.05 * scale
    assert run.lost["total"] > 0.9


def test_an_entry_that_a_growing_block_wipes_out_is_named():
    rows = np.random.default_rng(0).normal(1, 0.1, (4000, 2))
    rows[2000:] = [1e9 / 3, 0]
    with pytest.warns(sl.RoundingWarning, match=r"entry \[1\]"):
        assert Mean(bits=25).run(rows).estimate[1] == 0


def test_a_field_that_matters_as_a_whole_is_judged_so():
    assert abs(Mean(field=sl.BlockFloat(40, 25, as_whole=True)).run(mixed_units()).lost["total"]) < 1e-3


def test_a_protocol_warns_of_a_column_that_its_bits_cannot_hold():
    with pytest.warns(sl.RoundingWarning, match="entry 7"):
        protocols.QuantizedAverage(machines=5, bits=16).run(mixed_units())


@pytest.mark.parametrize("n", [2300, 2600, 40000])
def test_a_stalled_sum_reports_the_share_that_it_missed(n, engine):
    with pytest.warns(sl.RoundingWarning, match="swallowed"):
        run = Mean(field=sl.Float((), 5, 10)).run(np.ones(n if engine == "numba" else 2300), engine=engine)
    assert run.lost["total"] == pytest.approx(1 - 2048 / run.profile.N, abs=0.015)


def test_stochastic_rounding_reports_its_standard_deviation():
    """N jumps of one step, each taken with probability 1 / step, have a variance of N (step - 1)."""
    algorithm = Mean(field=sl.Fixed((), 8, 127 * 400.0, rounding="stochastic"))
    with pytest.warns(sl.RoundingWarning, match="may have moved"):
        run = algorithm.run(np.ones(20000))
    assert run.lost["total"] == pytest.approx(np.sqrt(20000 * 399) / (20000 * run.estimate), rel=0.02)


@pytest.mark.parametrize("rounding", ["nearest", "stochastic"])
def test_harmless_noise_in_many_entries_raises_no_alarm(rounding):
    rows = np.random.default_rng(2).normal(1.0, 1.0, (8000, 300))
    run = Mean(field=sl.Fixed(300, 15, 16383.0, rounding=rounding)).run(rows)
    assert np.allclose(run.estimate, rows.mean(0), rtol=0.025)
    assert abs(run.lost["total"]) < 0.025


def test_rounding_between_passes_is_judged_too():
    class Narrowed(Mean):
        def layout(self, shape, n):
            return {"total": sl.Float(shape, 11, 52), "mean": sl.BlockFloat(shape, 12, per_pass=True)}

        def end_pass(self, state, step):
            state.mean = state.total / step.N

    with pytest.warns(sl.RoundingWarning, match=r"entry \[7\] of field 'mean' by 100%"):
        Narrowed().run(mixed_units(n=20), engine="python")


def one_at_a_time(algorithm, rows):
    bits = None
    for i in range(len(rows)):
        bits = algorithm.advance(bits, rows[i : i + 1], t=0, start=i, n=len(rows))


@pytest.mark.parametrize(
    "resume",
    [one_at_a_time, lambda algorithm, rows: protocols.StateRelay(algorithm=algorithm, machines=100).run(rows)],
    ids=["advance", "relay"],
)
def test_resuming_gives_the_very_warnings_of_run(resume):
    class Unsure(Mean):
        def report(self, state, step):
            return {"converged": False}

    algorithm, said = Unsure(field=sl.Float((), 5, 10)), []
    for way in (type(algorithm).run, resume):
        with pytest.warns(sl.StreamlbWarning) as caught:
            way(algorithm, np.ones(2600))
        said.append([(entry.category, str(entry.message), entry.filename) for entry in caught])
    assert said[0] == said[1]
    assert [(kind, file) for kind, _, file in said[0]] == [
        (sl.RoundingWarning, __file__),
        (sl.ConvergenceWarning, __file__),
    ]


def test_check_shows_the_warnings():
    report = sl.check(Mean(field=sl.Float((), 5, 10)), np.ones(2600), strict=False)
    assert report.passed
    assert "warned RoundingWarning: rounding swallowed 21%" in repr(report)
