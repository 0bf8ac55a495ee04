"""The store's file: merging, exporting, and what it refuses."""

import contextlib
import csv
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamlb as sl
from streamlb.experiments.design.cases import Point
from streamlb.experiments.running.trial import Trial
from streamlb.presentation.export import write_csv
from tests.experiments.subjects import Needs, Signs, Sum, Work, assert_same


def fill(store, ns=(3,), trials=5, **options):
    return sl.sweep(Signs, Sum, {"N": ns}, trials=trials, store=store, **options)


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


numbers = st.none() | st.floats(allow_nan=False)
outcomes = st.tuples(
    st.integers(0, 2**49), st.booleans(), numbers, numbers, st.floats(0, 1e6), st.dictionaries(st.text(), numbers)
)


@given(st.lists(outcomes, min_size=1, max_size=5))
def test_trials_come_back_exactly(rows):
    trials = [Trial(number, *row) for number, row in enumerate(rows)]
    with sl.Store() as store:
        for _ in range(2):
            store.add(Point("key", "problem", "algorithm", {}, {"N": 1}, False), trials, "{}")
            store.flush()
        assert store.lookup("key", range(9)) == dict(enumerate(trials))
        assert len(store) == len(trials)


@pytest.mark.slow
def test_each_kind_of_result_comes_back(tmp_path):
    path = tmp_path / "it's a store?.db"
    results = [
        fill(path, scores={"none": lambda problem, run: np.nan}, label="<b>"),
        sl.sweep(lambda x: Needs(), Work, {"x": [None, "a", 1.5]}, store=path, max_n=4),
        sl.measure(Needs, Work, d=[2, 3], store=path),
        sl.frontier(Needs(d=2), Work, {"bits": [8, 16]}, store=path, max_n=8),
        fill(path, (9,), seconds=0),
    ]
    with sl.Store(path) as store:
        for saved, result in zip(store.results(), results, strict=True):
            assert_same(saved, result)
            assert (type(saved), repr(saved), saved.methods) == (type(result), repr(result), result.methods)
            assert saved.call == result.call


def test_the_summary_agrees_with_the_trials():
    store = sl.Store()
    assert (len(store.summary()), len(store.trials()), store.results()) == (0, 0, [])
    table = fill(store, (3, 30), 20).table
    columns = ["N", "s", "trials", "successes", "rate", "rate_low", "rate_high", "overlap"]
    pd.testing.assert_frame_equal(store.summary().sort_values("N", ignore_index=True)[columns], table[columns])
    assert list(store.trials().groupby("N").success.sum()) == list(table.successes)


def test_threads_that_share_a_store_lose_nothing():
    def write(key):
        for number in range(300):
            store.add(Point(key, "", "", {}, {"N": 1}, False), [Trial(number, 0, True, None, None, 0.0, {})], "{}")
            store.flush()
            assert number in store.lookup(key, range(number, number + 1))

    with sl.Store() as store, ThreadPoolExecutor(4) as threads:
        list(threads.map(write, "abcd"))
        assert len(store) == 1200


def test_a_read_only_store_serves_a_rerun_that_needs_no_new_trial(tmp_path):
    first = fill(path := tmp_path / "store.db")
    with sl.Store(path) as store:
        store._db.execute("PRAGMA query_only = ON")  # the superuser could write to a file whatever its permissions
        assert_same(fill(store), first)
        with pytest.raises(sl.StoreError, match="a place that can be written"):
            fill(store, trials=6)


def test_what_cannot_be_identified_is_not_reused_and_is_named_once(tmp_path):
    class FromFile(Signs):
        def plant(self, rng):
            return np.load(path)[: self.d]

    path, store = tmp_path / "truth.npy", sl.Store()
    np.save(path, np.ones(3))
    for _ in range(2):
        with pytest.warns(sl.StreamlbWarning, match="afresh.*numpy.load") as caught:
            result = sl.sweep(FromFile, Sum, {"d": [2, 3], "N": 2}, trials=2, store=store)
        assert (len(caught), result.computed) == (1, 4)


def test_stores_merge(tmp_path):
    first, second, both = (tmp_path / name for name in "abc")
    fill(first, (3, 4), 5)
    fill(second, (5, 4), 7)
    execute(second, "UPDATE environments SET description = json_set(description, '$.cpu', 'other')")
    before = second.read_bytes()
    with sl.Store(both) as store:
        assert store.merge(first, second) == 5 + 7 + 7
        assert store.merge(second, both) == 0
        assert (store.trials().cpu == "other").sum() == 7 + 2
        assert len(store.results()) == 2
    merged = fill(both, (3, 4, 5), 7)
    assert (merged.computed, len(merged.environments)) == (2, 2)
    assert_same(merged, fill(None, (3, 4, 5), 7))
    assert second.read_bytes() == before


def test_a_merge_with_one_bad_source_changes_nothing(tmp_path):
    fill(tmp_path / "good")
    store = sl.Store()
    with pytest.raises(sl.StoreError, match="no store at"):
        store.merge(tmp_path / "good", tmp_path / "absent")
    assert len(store) == 0
    assert not (tmp_path / "absent").exists()


def test_exports_keep_labels_as_text_and_record_versions_and_hardware(tmp_path):
    store, path = sl.Store(tmp_path / "store.db"), tmp_path / "out.csv"
    grid, scores = {"tag": ["=1+1", "<script>"], "N": 2}, {"@x": lambda problem, run: -1.5}
    result = sl.sweep(lambda tag: Signs(d=len(tag)), Sum, grid, trials=1, store=store, label="-2", scores=scores)
    for export in store.to_csv, result.to_csv, lambda path: result.to_csv(path, "trials"):
        export(path)
        rows = read_csv(path)
        assert {row["tag"] for row in rows} == {"'=1+1", "<script>"}
        assert (rows[0]["'@x"], rows[0]["numpy"], rows[0]["streamlb"]) == ("-1.5", np.__version__, sl.__version__)
        assert rows[0]["cpu"]
    assert rows[0]["label"] == "'-2"
    assert "<script>" not in result._repr_html_()
    with pytest.raises(sl.InputError, match="the store itself"):
        store.to_csv(store.path)


@settings(max_examples=100)
@given(st.text("=+-@\t\r\n \",;'a1", min_size=1, max_size=5))
def test_any_text_is_one_cell_and_no_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_csv(pd.DataFrame({"text": [text], "mixed": pd.Series([text], dtype=object)}), path)
    (row,) = read_csv(path)
    assert row["text"] == row["mixed"] in (text, "'" + text)
    assert not row["text"].lstrip().startswith(tuple("=+-@"))


def newer(path):
    fill(path)
    execute(path, "PRAGMA user_version = 4")


def truncated(path):
    fill(path)
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("d,N\n8,100\n" * 100), "not a streamlb store"),
        (lambda path: path.write_text("x"), "not a streamlb store"),
        (lambda path: execute(path, "CREATE TABLE trials (x)"), "not a streamlb store"),
        (newer, "format 4.*upgrade streamlb"),
        (truncated, "damaged"),
    ],
    ids=["text", "one byte", "another database", "newer", "truncated"],
)
def test_a_file_that_cannot_be_used_is_left_intact(tmp_path, make, message):
    make(path := tmp_path / "file")
    before = path.read_bytes()
    for use in fill, sl.Store, sl.Store().merge:
        with pytest.raises(sl.StoreError, match=message):
            use(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_path_that_cannot_be_opened(tmp_path):
    for path in tmp_path, tmp_path / "absent" / "store.db":
        with pytest.raises(sl.StoreError, match="folder that exists"):
            fill(path)


def test_a_full_disk_gives_a_clear_error_and_the_run_resumes(tmp_path):
    fill(path := tmp_path / "store.db")
    with sl.Store(path) as store:
        store._db.execute("PRAGMA max_page_count = 1")  # SQLite raises this to the present size
        with pytest.raises(sl.StoreError, match="disk is full.*free some space"):
            fill(store, trials=200)
        kept = len(store)
    assert execute(path, "PRAGMA integrity_check") == [("ok",)]
    resumed = fill(path, trials=200)
    assert 5 <= kept == 200 - resumed.computed
    assert_same(resumed, fill(None, trials=200))


def test_a_store_from_release_0_1_opens_whole(tmp_path):
    """Its frontier had named as cheapest the cell T = 2, whose search ran out of trials."""
    with sl.Store(shutil.copy(Path(__file__).with_name("released.db"), tmp_path)) as store:
        rates, study, frontier = results = store.results()
        assert [len(result.trials) for result in results] == [10, 114, 120]
        assert len(store.trials()) == 244
    assert (rates.label, rates.call, list(rates.table.rate), list(rates.table["size"])) == (
        "rates",
        "",
        [0.2, 1],
        [8, 32],
    )
    assert study.table[["d", "N", "s"]].fillna(0).values.tolist() == [[3, 9, 8], [6, 33, 8], [40, 0, 0]]
    study.to_csv(tmp_path / "study.csv")
    assert list(pd.read_csv(tmp_path / "study.csv").s.isna()) == list(study.table.censored) == [False, False, True]
    assert study.fit.eta.value == pytest.approx(np.log2(33 / 9))
    assert frontier.table[["product", "stop"]].values.tolist() == [[3432, "precision"], [1472, "trials"]]
    assert (frontier.cheapest["T"], list(frontier.table.efficient)) == (1, [True, False])
    assert all(repr(result) and result.methods for result in results)


def test_a_store_of_format_1_is_unchanged_by_reading_and_keeps_its_results_when_added_to(tmp_path):
    released = Path(__file__).with_name("released.db")
    path = Path(shutil.copy(released, tmp_path))
    with sl.Store(path) as store:
        before = store.results()
        assert not store.summary().summed.any()
        assert path.read_bytes() == released.read_bytes()
        sl.sweep(Signs, Sum, {"N": 5}, trials=2, store=store)
        for old, kept in zip(before, store.results()[:-1], strict=True):
            assert_same(old, kept)
            assert (kept.summed, kept.method["level"], kept.method["paired"]) == (False, 0.5, False)
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
