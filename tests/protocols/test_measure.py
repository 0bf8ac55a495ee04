"""Protocols in experiments: m·b beside Propositions 3 to 6."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import protocols
import streamlb as sl


def test_the_rate_of_one_vote_an_entry_is_the_closed_form():
    """Four machines each vote on one of four entries. Only the vote 1 on the true entry, with 0 elsewhere, succeeds."""
    problem = sl.AsymmetricTensorPCA(d=2, k=2, snr=2.0, prior="sparse")
    protocol = protocols.SignVote(machines=4, bits=1, finish=lambda votes: votes > 0)
    # An overlap of exactly 1/2, from one false vote, is left out by a score of our own.
    exact = {"exact": lambda problem, run: problem.overlap(run.estimate) > 0.9}
    result = sl.sweep(problem, protocol, {"N": 4}, trials=600, scores=exact, executor=1)
    assert result.table[["m", "n", "b", "product"]].to_numpy().tolist() == [[4, 1, 1, 4]]
    assert result.trials["exact"].mean() == pytest.approx(stats.norm.cdf(2.0) / 8, abs=0.035)


@pytest.mark.slow
def test_the_study_sets_each_proposition_beside_the_bits_written():
    findings = sl.studies.protocols(d=[4], precision=1, executor=1)
    for line in ("3: m·b at least 2", "4: m·b at least 2", "5: m·b·n·λ² at least 3", "6: m·b·n·λ² at least 2"):
        assert f"Proposition {line}" in " ".join(repr(findings).split())
    table = pd.concat(result.table for result in findings)
    assert not table["censored"].any()
    np.testing.assert_array_equal(table[["product", "N"]].T, [table["m"] * table["b"], table["m"] * table["n"]])
    assert findings["power iteration"].table["b"].tolist() == [5 * (4 * 4 + 11)]
