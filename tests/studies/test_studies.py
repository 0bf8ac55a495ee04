"""The studies of `streamlb measure` that set the estimators beside the theorems, at their smallest."""

import inspect
import math

import pandas as pd
import pytest

import streamlb as sl
from streamlb.names import GROUPS
from streamlb.studies import cheapest, pairings, theorems
from tests.experiments.subjects import Needs, Work

QUICK = ("--no-store", "-q", "-j", 1, "--precision", 1)


def test_every_estimator_has_a_row_in_the_table_of_exponents():
    built_in = {
        getattr(sl, name) for group in GROUPS if group.package == "streamlb.estimators" for name in group.names
    } - {sl.SymmetricMean}
    bases = {sl.RandomGuess, *(kind for kind in built_in if inspect.isabstract(kind))}
    assert {type(p.algorithm) for make in theorems.FAMILIES.values() for p in make()} == built_in - bases


@pytest.mark.parametrize("k", [2, 3, 5, 6])
def test_other_orders_keep_sizes_that_can_be_fitted_and_run(k):
    for pairing in (
        *pairings.asymmetric_iterations(k),
        *pairings.ngca(k),
        *pairings.cca(k),
        *pairings.sparse_parity(k),
    ):
        assert len(pairing.sizes) > 1
        assert pairing.algorithm.describe(pairing.problem.stream(1).sample_shape, 100).s > 0


@pytest.mark.slow
def test_the_table_of_exponents(cli, tmp_path):
    cli("measure", "exponents", "parity", "-d", "6,12", *QUICK)
    rows = [line.split(" | ") for line in (tmp_path / "results/exponents-parity.md").read_text("utf-8").splitlines()]
    elimination = dict(zip(rows[0], rows[3], strict=True))
    assert float(elimination["N measured"].split()[0]) == pytest.approx(1, abs=0.35)
    assert elimination["words measured"] == "1.54"  # log2(105 / 36), from (D + 1)(D + 4) / 2 + 1


def test_block_scan_trades_samples_for_passes_and_memory():
    findings = sl.studies.block_scan(d=6, k=3, passes=[1, 4], blocks=[18, 72], precision=0.3, executor=1)
    table = pd.concat(result.table for result in findings)
    assert list(zip(table["T"], table["block"], strict=True)) == [(1, 18), (1, 72), (4, 18)]
    assert table["product"].max() < 2 * table["product"].min()
    assert (table["product"] > table["floor_product"]).all()
    shown = findings._repr_html_()
    assert "<img" in shown
    assert f"from {table['product'].min():,.0f} [" in shown


@pytest.mark.parametrize(("study", "theorem"), [("atpca", 2), ("ngca", 3), ("cca", 4), ("parity", 4)])
def test_a_study_with_no_time_runs_no_trial_and_still_names_its_theorem(study, theorem):
    findings = getattr(sl.studies, study)(d=[3, 4], k=2, seconds=0)
    assert f"Theorem {theorem}:" in repr(findings)
    assert [len(result.trials) for result in findings] == [0] * len(findings.results)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [(64, False), (16384, True)]),
        ({"full": True}, [(64, False), (2**20, True)]),
        ({"d": [8, 100]}, [(100, False)]),
        ({"matrix_free": False}, [(64, False)]),
        ({"d": [8, 100], "engine": "summed"}, [(100, True)]),
    ],
)
def test_the_main_study_sums_passes_only_at_its_own_sizes_or_on_request(given, expected):
    ran = []

    def record(job, **options):
        if job.label == "partial trace":
            d = max(job.arguments["d"])
            assert job.arguments["algorithm"](d).passes == math.ceil(3 * math.log(d))
            ran.append((d, (job.arguments | options).get("engine") == "summed"))

    sl.studies.tpca(**given, runner=record, dry_run=True)
    assert ran == expected


@pytest.mark.slow
def test_records_rank_a_users_algorithm_and_set_the_cheapest_beside_the_floor(monkeypatch):
    problem = sl.AsymmetricTensorPCA(d=4, k=3, prior="sparse")
    ours = {"small": cheapest.Entry(sl.BlockScan(passes=1), {"block": [2]})}
    monkeypatch.setattr(cheapest, "_contests", lambda: {"sparse": cheapest.Contest(problem, 4096, ours)})
    own = {"lean": sl.BlockScan(passes=1, block=64), "misfit": sl.Oja}
    findings = sl.studies.records("sparse", algorithms=own, precision=0.5, executor=1)
    (section,) = findings.summary
    costs = [findings[f"sparse: {name}"].cheapest["product"] for name in ("lean (yours)", "small")]
    assert costs[0] < costs[1]
    assert section.table["algorithm"].tolist() == ["lean (yours)", "small, block = 2"]
    assert section.table["times the floor"].tolist() == [f"{c / sl.theory.least_cost(problem):,.0f}" for c in costs]
    assert section.text[-1].startswith("misfit is left out")
    (unfinished,) = sl.studies.records("sparse", seconds=0).summary
    assert unfinished.table["N·T·s"].tolist() == ["not confirmed"]


def test_a_custom_study_replays_the_tuned_algorithm_at_a_size_of_any_name():
    algorithms = {"mine": lambda width: Work(bits=width)}
    findings = sl.studies.custom(lambda rate: Needs(d=rate), algorithms, over={"rate": [2, 4]}, tune={"width": [8, 16]})
    assert "in all 32 bits" in repr(findings)
