"""Fused array expressions, and entries that are rounded as they are written, give the bits of plain NumPy.

The numbers are small multiples of powers of two, so that no sum depends on its order, and the grid is coarse, so that
an entry which is rounded too early or not at all shows. Set STREAMLB_PROGRAMS to write more random programs.
"""

import os
import random
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

import streamlb as sl
from streamlb.model._numba import compiler, jit
from streamlb.model._numba.arrays import fields

pytestmark = pytest.mark.usefixtures("tolerate_losses")

D, STEP, BITS = 21, 0.25, 40
SHAPES = {"u": (D,), "v": (D,), "M": (D, D)}
SAMPLES = np.random.default_rng(0).integers(-8, 9, (40, D)) / 8
VECTORS = """
    x; x[::-1]; state.u; state.v; state.u[::-1]; state.M[k]; state.M[:, k]; state.M[-1]; held; (state.M @ x) / 32;
    (x @ state.M) / 32; state.M.sum(axis=1) / 32; np.where(x > 0, state.u, 0.375); np.abs({V}); -{V}; (x > 0) * {V};
    np.maximum({V}, x); ({V} + {V}) / 2; 0.375 * {V}; ({V} - x); x * {V}; x ** 2; (x @ {V}) / 32 * x; x[:1] * {V}
"""
MATRICES = """
    state.M; state.M.T; np.outer(x, {V}); np.outer({V}, x[::-1]); (0.375 * {A}); ({A} + {V}) / 2; x[:, None] * {A}
"""
STATEMENTS = """
    state.{f} = {V} * 0.375; state.{f} = {V}; state.{f} += ({V} - state.{f}) * 0.375; state.{f} *= 0.375;
    state.{f}[:] = {V}; state.{f}[1:] = {V}[:-1] * 0.625; state.{f}[1:] += state.{f}[:-1] * -0.125; state.{f} = 0.375;
    state.{f}[k] += 0.375; state.{f}[k] = state.{f}[-1] * 0.375; state.u, state.v = state.v, state.u * 0.375;
    state.M = {A} * 0.375; state.M += ({A} - state.M) * 0.375; state.M[k] = {V} * 0.375; state.M[k] -= 0.375 * x;
    state.M[:, k] += 0.375 * x; state.M[k][2] += 0.375; held = state.{f}; held = {V} * 0.375; held = state.M[k];
    kept = {V} * 0.375 | state.{f} = kept | kept += 0.125; old = state.{f} | state.{f} = x * 0.375 | state.{f} += old;
    shrink(state.{f}); state.{f} += bump(state) * 0.375; state.{f} = 0.375 * state.u + shrink(state.u);
    if x[0] > 0: | > {S}; if x[1] > 0.5: | > return; for _ in range(2): | > {S};
    for j in range(D): | > state.{f}[j] = 0.375 * state.{f}[{J}] + x[j];
    for j in range(D): | > state.u[j] += 0.375 * x[j] | > state.v[j] = 0.375 * state.u[j];
    for j in range(D): | > state.{f}[{J}] += 0.375 * x[j] | > state.{f}[j] *= 0.625;
    for j in range(D - 1): | > state.{f}[j] = 0.375 * x[j] + 0.125 * state.{f}[j + 1];
    for j in range(-D, D): | > state.{f}[j] += 0.125 * x[j];
    for j in range(D): | > if x[j] > 0: | > > state.{f}[j] += 0.375;
    for j in range(D): | > state.{f}[j] += 0.375 * x[j] | > if x[j] > 0.8: | > > break;
    for j in range(D): | > for i in range(D): | > > state.M[j, i] = 0.375 * state.M[{P}] + x[i] * x[j];
    for j in range(D): | > for i in range(3): | > > state.{f}[j] += 0.125 * x[i];
    for j in range(D): | > state.M[j] = 0.375 * state.M[{J}] + x; for j in range(D): | > state.M[j][k] += 0.375
"""
CHOICES = {
    "V": VECTORS,
    "A": MATRICES,
    "S": STATEMENTS,
    "f": "u; v",
    "J": "j; j; j - 1; k; 0",
    "P": "j, i; j, i; i, j; j, k; j - 1, i",
}
CHOICES = {name: [" ".join(part.split()) for part in text.split(";")] for name, text in CHOICES.items()}


class Filler(dict):
    def __init__(self, rng, depth):
        self.rng, self.depth = rng, depth

    def __missing__(self, name):
        options = [o for o in CHOICES[name] if self.depth or name not in "VAS" or f"{{{name}}}" not in o]
        text = self.rng.choice(options).format_map(Filler(self.rng, max(self.depth - 1, 0)))
        if name == "f":
            self[name] = text
        return text.replace("| ", "| > ") if name == "S" else f"({text})" if name in "VA" else text


def shrink(v):
    v *= 0.625
    return v


def bump(state):
    state.u = state.u * 0.625
    return state.v


def define(body):
    lines = "\n".join(
        line.strip().replace("> ", "    ", line.strip().count("> ") - line.count(" > 0")) for line in body
    )
    start = "k, held = step.i % D, np.zeros(D)\n"
    names = {"np": np, "D": D, "shrink": shrink, "bump": bump, "__name__": __name__}
    exec(f"def update(self, state, x, step):\n{textwrap.indent(start + lines, '    ')}", names)
    return names["update"]


class PlainState(SimpleNamespace):
    """Attributes that keep an array they are given, if it is writable, and otherwise copy it."""

    def __setattr__(self, name, value):
        keeps = isinstance(value, np.ndarray) and value.flags.writeable
        super().__setattr__(name, value if keeps else np.full(SHAPES[name], value, float))


def in_numpy(update):
    state, samples = PlainState(**{name: np.zeros(shape) for name, shape in SHAPES.items()}), SAMPLES.copy()
    samples.flags.writeable = False
    for i, x in enumerate(samples):
        update(None, state, x, SimpleNamespace(i=i))
        state = PlainState(**{name: np.rint(value / STEP) * STEP for name, value in vars(state).items()})
    return vars(state)


def grid(rounding="nearest"):
    return {
        name: sl.Fixed(shape, BITS, STEP * (2 ** (BITS - 1) - 1), rounding=rounding) for name, shape in SHAPES.items()
    }


@pytest.fixture
def seldom_audited(monkeypatch):
    """An audited step rounds nothing at once, and in a run this short every step would be audited."""
    monkeypatch.setattr("streamlb.model._engine.plan.audit_stride", lambda *_: 17)


@pytest.mark.slow
@pytest.mark.usefixtures("seldom_audited")
@pytest.mark.parametrize("seed", range(int(os.environ.get("STREAMLB_PROGRAMS", 8))))
def test_random_programs(seed, make, python_updates):
    rng = random.Random(seed)
    statements = [rng.choice(CHOICES["S"]).format_map(Filler(rng, 2)) for _ in range(rng.randint(1, 4))]
    start = ["state.v = 0.5 * state.v + x"] * (seed % 2)
    body = " | ".join(start + statements).split("|")
    update, stochastic = define(body), seed % 4 == 3
    algorithm = make(grid("stochastic" if stochastic else "nearest"), update)
    found = algorithm.run(SAMPLES, engine="numba").estimate
    assert not python_updates, body
    wanted = algorithm.run(SAMPLES, engine="python").estimate if stochastic else in_numpy(update)
    np.testing.assert_equal(found, wanted, err_msg=str(body))


@pytest.mark.slow
@pytest.mark.usefixtures("seldom_audited")
@pytest.mark.parametrize(
    ("body", "at_once"),
    [
        ("state.u = 0.375 * (state.u[::-1] + x) | state.M[k] += 0.375 * x | state.v += 0.125 * state.u", "Mv"),
        (
            "old = state.u | state.u = 0.375 * x | state.v = old * 0.375 | state.M += x - state.M.T / 8",
            "v",
        ),
        ("for j in range(D): | > state.u[j] += 0.375 * x[j] | > state.v[j] = 0.375 * state.u[j] + state.v[j - 1]", "u"),
        (
            "for j in range(D): | > for i in range(D): | > > state.M[j, i] += 0.375 * x[i] | > > state.u[j] += 0.125",
            "M",
        ),
    ],
    ids=["read later", "kept", "reread", "nested"],
)
def test_only_an_entrys_last_write_is_rounded_at_once(body, at_once, make, monkeypatch):
    chosen, run = set(), fields.InPlaceWrites.run
    monkeypatch.setattr(fields.InPlaceWrites, "run", lambda self: chosen.update((found := run(self)).values()) or found)
    monkeypatch.setattr(compiler, "_built", {})
    monkeypatch.setattr(compiler, "DiskCache", lambda loop, *_: jit.DiskCache(loop, lambda: os.urandom(8).hex()))
    update = define(body.split("|"))
    np.testing.assert_equal(make(grid(), update).run(SAMPLES, engine="numba").estimate, in_numpy(update))
    assert chosen == set(at_once)


@pytest.mark.usefixtures("seldom_audited")
def test_an_entry_that_overflows_as_it_is_written_is_named(make):
    def update(self, state, x, step):
        state.u += x

    with pytest.raises(sl.StateOverflowError, match=r"reached 4.0 at \[2\] in update at pass 0, sample 3"):
        make({"u": sl.Fixed(3, 3, 3.0)}, update).run([[0, 0, 1]] * 9, engine="numba")


def test_temporary_arrays_of_any_size_stay_compiled(make, python_updates):
    def update(self, state, x, step):
        first = np.outer(x, x) + step.i
        second = first * first
        state.total += np.sum(second - first) + second[0, 0]

    x, algorithm = np.arange(300.0), make({"total": sl.Float((), 11, 52)}, update)
    wanted = sum(((first := np.outer(x, x) + i) ** 2 - first).sum() + i * i for i in range(3))
    assert algorithm.run([x] * 3, engine="numba").estimate["total"] == wanted
    assert not python_updates


@pytest.mark.slow
def test_shapes_that_numpy_refuses_are_refused(make):
    def update(self, state, x, step):
        if x[0] == 0:
            state.u += x[1:] * 2
        elif x[0] == 1:
            state.u = x[:1] * 2
        else:
            state.u[0] = state.u @ x[:1]

    algorithm = make({"u": sl.Float(3, 11, 52)}, update)
    for first, error, text in (0, ValueError, "broadcast"), (1, sl.StateLeakError, "shape"), (2, ValueError, "matmul"):
        with pytest.raises(error, match=text):
            algorithm.run([[first, 1, 1]], engine="numba")


def test_a_handler_never_catches_the_way_out_to_python(make):
    def update(self, state, x, step):
        try:
            state.u[0] = 1 if x * x > 0 else 2
        except Exception:
            state.u[0] = 3

    algorithm = make({"u": sl.Int(1, 8)}, update, sample_dtype=np.int64)
    with pytest.warns(sl.EngineWarning, match=r"test_loop_fusion.py, line \d+ .*`try` and `with` cannot be compiled"):
        assert algorithm.run([2**40]).estimate["u"][0] == 1
