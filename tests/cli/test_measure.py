"""The main job: `streamlb measure` answers on one screen, with the library's numbers."""

import re
from pathlib import Path

import pandas as pd
import pytest

import streamlb as sl
from streamlb.model import context


@pytest.mark.slow
def test_the_default_study(cli):
    shown = cli("measure", "-d", "8,16", "--precision", 0.5, "--passes", 6)
    with sl.Store("results/trials.sqlite") as store:
        trace, _, counters = studies = store.results()
    assert [study.label for study in studies] == ["partial trace", "tensor power", "counter descent"]
    assert 250 < trace.table["N"][1] < 1000  # about 2 d²
    assert len(shown.stdout.splitlines()) <= 24
    assert "cells done" in shown.stderr

    def row(name):
        return [
            float(text.replace(",", ""))
            for text in re.search(rf"{name} +([\d.,]+) +([\d.,]+)\n", shown.stdout).groups()
        ]

    floors = pd.Series([sl.theory.least_cost(sl.TensorPCA(d=d, k=4)) for d in (8, 16)])
    assert row("partial trace") == pytest.approx((trace.table["product"] / [8**3, 16**3]).tolist(), rel=0.005)
    assert row("proved floor") == pytest.approx((floors / [8**3, 16**3]).tolist(), rel=0.005)
    text = " ".join(shown.stdout.split())
    assert f"within a factor of {(counters.table['product'] / floors).min():,.0f} [" in text
    assert f"8 to 16 {trace.fit.eta} {trace.fit.total} {trace.bound.compared}" in text

    n, passes, s = map(int, re.search(r"\(N, T, s\) = \((\d+), (\d+), (\d+)", text).groups())
    with context.trial():
        run = sl.PartialTrace(passes=6).run(sl.TensorPCA(d=8, k=4).stream(n, matrix_free=True))
    assert f"final state, {run.state[:24].to01()}" in text
    assert f"(m, n, b) = (8, {n // 8}, {s * passes})" in text

    saved = pd.read_csv("results/tpca.csv")
    assert saved["N"].tolist() == [n for study in studies for n in study.table["N"]]
    assert (saved["product"] == saved["N"] * saved["T"] * saved["s"]).all()
    assert Path("results/tpca.png").read_bytes().startswith(b"\x89PNG")
    assert Path("results/tpca.pdf").read_bytes().startswith(b"%PDF")
    page = Path("results/tpca.html").read_text(encoding="utf-8")
    assert page.index("within a factor of") < page.index("<img") < page.index("<h2>Exponents")
    assert "replayed as a blackboard protocol" in page


@pytest.mark.slow
def test_a_study_with_no_time_says_so(cli, monkeypatch):
    monkeypatch.setattr(sl.plots, "save", lambda *_: None)
    shown = cli("measure", "--seconds", 0, "-q").stdout
    assert "Time ran out" in shown
    assert "within a factor" not in shown
