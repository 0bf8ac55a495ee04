"""The call that a result carries gives the same result again."""

import numpy as np
import pytest

import protocols
import streamlb as sl
from streamlb.experiments.options import OptionValues
from tests.experiments.subjects import Needs, Signs, Sum, Work, assert_same

RELAY = protocols.StateRelay(algorithm=Sum(bits=20), machines=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "experiment",
    [
        lambda: sl.sweep(lambda x: Signs(d=x), lambda x: Sum(bits=9 * x), {"x": iter([2, 3]), "N": 4}, trials=3),
        lambda: sl.sweep(Signs(snr=0.5), RELAY, {"N": np.array([4, 6])}, trials=3, seed=5, label='it\'s  "so"'),
        lambda: sl.sweep(Signs, Sum, {"N": 2}, trials=3, scores={"a": lambda p, run: 1, "c": lambda p, run: p.d}),
        lambda: sl.measure(Needs, Work(), over={"d": range(2, 4)}, precision=0.5),
        lambda: sl.frontier(Needs(d=2), Work, {"bits": {"short": 16, "long": 32}}, max_n=8),
    ],
)
def test_the_call_reproduces_the_result(experiment):
    result = experiment()
    again = eval(result.call)
    assert_same(again, result)
    assert (again.label, again.method) == (result.label, result.method)


def test_the_call_has_the_seed_and_names_no_path(tmp_path):
    result = sl.measure(Needs, Work(bits=16), d=[2], max_n=2, store=tmp_path / "runs.db", executor=1)
    assert result.call == "sl.measure(Needs, Work(bits=16), d=[2], seed=0, max_n=2)"
    assert sl.measure(Needs, Work, d=[2], max_n=2, call="streamlb measure").call == "streamlb measure"


def test_calls_that_differ_in_an_enclosed_variable_differ():
    def results(width, private):
        def named():
            return Work(bits=width)

        factories = lambda: Work(bits=width), lambda w=width: Work(bits=w), named, lambda: Work(bits=8 + len(private))
        return [sl.sweep(Needs(d=2), factory, {"N": 4}, trials=1) for factory in factories]

    narrow, wide = results(16, "my secret"), results(32, "my other secret")
    assert len({result.call for result in narrow + wide}) == 8
    assert not any("secret" in result.call for result in narrow)
    for result in narrow[:2] + wide[:2]:
        assert_same(eval(result.call), result)


def test_type_checkers_know_every_option():
    assert {*OptionValues.__annotations__, "dry_run"} == set(sl.Options.__annotations__)
