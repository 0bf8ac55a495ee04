"""Samples in any ordinary form give the same bits, and unusable ones get a clear error."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import protocols
import streamlb as sl

ROWS = np.random.default_rng(0).integers(0, 2, (70, 3)).astype(float)


class Weighted(sl.MemoryBoundedAlgorithm):
    def layout(self, shape, n):
        return {"total": sl.Float(shape, 11, 52)}

    def update(self, state, x, step):
        state.total += (step.i + 1) * x

    def estimate(self, state, step):
        return state.total


class Last(Weighted):
    sample_dtype = np.int64

    def layout(self, shape, n):
        return {"total": sl.Int(shape, 64)}

    def update(self, state, x, step):
        state.total = x


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape),
        read_only,
        *(lambda a, kind=kind: a.astype(kind) for kind in (">f8", "f4", "f2", "u1", ">i8", bool, object)),
        np.ma.array,
        lambda a: a.tolist(),
        lambda a: tuple(a),
        lambda a: pd.DataFrame(a, index=np.linspace(9, 0, len(a))).astype({0: bool, 1: "Int64"}),
    ],
)
def test_every_form_gives_the_same_result(form, engine):
    run = Weighted().run(form(ROWS), engine=engine)
    assert run.estimate.tolist() == (np.arange(1, 71) @ ROWS).tolist()


def test_memory_maps_and_scalars(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    assert Weighted().run(np.load(tmp_path / "rows.npy", mmap_mode="r")).state == Weighted().run(ROWS).state
    assert Weighted().run(pd.Series([1, 2, 3], index=[5, 6, 7])).estimate == Weighted().run(range(1, 4)).estimate == 14


def spoiled(value, kind=float):
    rows = ROWS.astype(kind)
    rows[41, 2] = value
    return rows


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (spoiled(np.nan), r"row 41 holds nan at \[2\]"),
        (spoiled(-np.inf, "f4"), "row 41 holds -inf"),
        (spoiled("n/a", object).tolist(), "row 41 holds 'n/a'"),
        (spoiled(None, object), "row 41 holds None"),
        (pd.DataFrame(spoiled(np.nan)).astype("Int64"), "row 41 holds (<NA>|nan)"),
        (spoiled(2**53 + 1, np.int64), "row 41 holds 9007199254740993.*sample_dtype"),
        (spoiled(2**53 + 1, object).tolist(), "row 41 holds 9007199254740993"),
        (np.ma.masked_equal(spoiled(7), 7), "row 41 .*masked"),
        ([*ROWS[:41], [1.0, 2.0], *ROWS[42:]], r"row 41 has shape \(2,\)"),
        (ROWS + 0j, "complex128"),
        (ROWS.astype(str), "row 0 holds '"),
        (ROWS[:0], "no samples"),
        ([], "no samples"),
        (ROWS[:, :0], "empty"),
        (sl.TensorPCA(d=3, k=2), r"problem\.stream"),
        ("data.csv", "samples are a str"),
        (3.0, "samples are a float"),
        (sl.TensorPCA(d=3, k=2).stream(5, matrix_free=True), "no probe"),
    ],
)
def test_unusable_samples(samples, message, engine):
    with pytest.raises(sl.InputError, match=message):
        Weighted().run(samples, engine=engine)


def test_integer_samples_are_exact(engine):
    assert Last().run([1, 2**63 - 1], engine=engine).estimate == 2**63 - 1
    assert Last().run([1.0, 2**62 + 1], engine=engine).estimate == 2**62 + 1
    for samples in ([1, 2.5], np.array([1, 2**63], np.uint64), [1, 2**70], [1, np.nan]):
        with pytest.raises(sl.InputError, match="row 1 holds .*whole numbers"):
            Last().run(samples, engine=engine)


def test_a_probe_does_not_hide_a_bad_entry():
    samples = np.ones((5, 2, 2, 2, 2))
    samples[3, 0, 1, 0, 0] = np.nan  # off the diagonal, so the partial trace never reads it
    with pytest.raises(sl.InputError, match="row 3"):
        sl.PartialTrace().run(samples)


@pytest.mark.slow
@pytest.mark.parametrize(("passes", "most"), [(1, 8e6), (10, 80e6)])
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_peak_memory_does_not_grow_with_n(passes, most):
    def peak(n):
        stream = sl.TensorPCA(d=2, k=2).stream(n, matrix_free=True)
        tracemalloc.start()
        try:
            sl.PartialTrace(passes=passes).run(stream)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(10**7) < 1.1 * peak(10**6) < most


@pytest.mark.parametrize("hold", [np.array, list, pd.Series])
def test_rows_are_taken_from_within_a_share(hold):
    share = sl.Source(hold([0.0, 1.0, 2.0, 3.0, 4.0])).shard(1, 4)
    assert share.take(np.array([-1, 0])).tolist() == [3, 1]
    with pytest.raises(IndexError):
        share.take(np.array([0, 3]))


def test_a_machine_can_shuffle_its_shard():
    class Shuffler(protocols.Protocol):
        def budget(self, shape, n):
            return 1

        def write(self, shard, board, turn):
            return sorted(sl.shuffled(shard)[:]) == sorted(shard[:])

        def estimate(self, board, turn):
            return board[:].to01()

    assert Shuffler(machines=2).run(np.arange(6.0)).estimate == "11"
