"""Named entries are matched by name or refused, and an iterator's samples are copied as they come."""

import array
import collections

import numpy as np
import pandas as pd
import pytest

import streamlb as sl

TABLE = pd.DataFrame(np.arange(120.0).reshape(40, 3) ** 2, columns=["a", "b", "c"])
EXPECTED = (np.arange(1, 41) @ TABLE.to_numpy()).tolist()


class Weighted(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"total": sl.Float(shape, 11, 52)}

    def update(self, state, x, step):
        state.total += (step.i + 1) * x

    def estimate(self, state, step):
        return state.total.tolist()


ROWS = {
    "series": lambda table: [row for _, row in table.iterrows()],
    "dicts": lambda table: table.to_dict("records"),
    "tuples": lambda table: list(table.itertuples(index=False)),
    "records": lambda table: list(table.to_records(index=False)),
}
BATCHES = ROWS | {
    "frame": lambda table: table,
    "structured": lambda table: np.asarray(table.to_records(index=False)),
    "source": sl.Source,
}


@pytest.mark.parametrize("form", BATCHES)
def test_batches_are_aligned_across_a_checkpoint(form, tmp_path):
    live, batch = Weighted().start(3, engine="python"), BATCHES[form]
    live.feed(batch(TABLE[:3]))
    live.feed(batch(TABLE[3:10][["c", "a", "b"]]))
    live.save(tmp_path / "run")
    live = Weighted().resume(tmp_path / "run", engine="python")
    with pytest.raises(sl.InputError, match=r"lacks the columns \['c'\] and has the new columns \['z'\]"):
        live.feed(batch(TABLE.rename(columns={"c": "z"})))
    live.feed(batch(TABLE[10:11][["b", "c", "a"]]))
    live.feed(batch(TABLE[11:30][["b", "a", "c"]]))
    live.feed(TABLE[30:].to_numpy())
    assert live.finish().estimate == EXPECTED


@pytest.mark.parametrize("form", ROWS)
def test_single_samples_are_aligned(form):
    rows = ROWS[form](TABLE[:15]) + ROWS[form](TABLE[15:][["c", "a", "b"]])
    live = Weighted().start(3, engine="python")
    for row in rows:
        live.feed(row)
    assert live.finish().estimate == EXPECTED
    for samples in (rows, iter(rows), [TABLE.to_numpy()[0], *rows[1:]]):
        assert Weighted().run(samples, engine="python").estimate == EXPECTED


def test_labelled_batches_keep_their_names():
    live = Weighted().start(3, engine="python")
    live.feed(sl.labelled(TABLE[:9][["a", "b"]], TABLE.c[:9]))
    live.feed(sl.labelled(TABLE[9:][["b", "a"]], TABLE.c[9:]))
    assert live.finish().estimate == EXPECTED


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([{"a": 1, "b": 2}, {"a": 1}], r"row 1 lacks the columns \['b'\]"),
        ([pd.Series([1, 2, 3], list("aab")), pd.Series([1, 2, 3], list("aba"))], "one of them twice"),
        ([TABLE, TABLE[["b", "a", "c"]]], "another order"),
        (TABLE.itertuples(), "index=False"),
        (TABLE.to_records(), "index=False"),
        (np.array([(2**53 + 1, 0.5)], "i8,f8"), "cannot hold it exactly"),
    ],
)
def test_what_cannot_be_aligned_is_refused(samples, message):
    with pytest.raises(sl.InputError, match=message):
        Weighted().run(samples, engine="python")


Pair = collections.namedtuple("Pair", "u v")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda u, v: [u, v],
        lambda u, v: (u, v),
        Pair,
        lambda u, v: {"u": u, "v": v},
        lambda u, v: collections.deque([u, v]),
    ],
)
@pytest.mark.parametrize(
    "buffer", [np.zeros, lambda d: [0] * d, lambda d: array.array("d", [0] * d), lambda d: memoryview(np.zeros(d))]
)
def test_refilled_buffers_are_copied_at_any_depth(wrap, buffer):
    def pairs():
        u, v = buffer(1), buffer(1)
        for x in (1.0, 2.0, 3.0):
            u[0], v[0] = x, -x
            yield wrap(u, v)

    assert Weighted().run(pairs(), engine="python").estimate == [[14], [-14]]


@pytest.mark.parametrize("buffer", [pd.Series([0.0], ["a"]), np.zeros(1, [("a", float)])[0], {"a": 0}])
def test_a_refilled_record_is_copied(buffer):
    def records():
        for buffer["a"] in (1.0, 2.0, 3.0):
            yield buffer

    assert Weighted().run(records(), engine="python").estimate == [14]
