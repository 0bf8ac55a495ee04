"""Random integer and boolean programs give the same results in plain Python and on both engines.

Set STREAMLB_PROGRAMS to write more of them than the quick share that runs by default.
"""

import os
import random
from types import SimpleNamespace

import numpy as np
import pytest

import streamlb as sl
from streamlb.model.coins import Coins, root_key

PROGRAMS = int(os.environ.get("STREAMLB_PROGRAMS", "20"))
BATCH, SAMPLES = min(PROGRAMS, 50), 24
"""How many programs share one compiled update, and how many samples each is given."""

EDGES = [sign * 2**power + near for power in (31, 32, 53, 62, 63, 64) for sign in (1, -1) for near in (-2, -1, 0, 1)]
SMALL = [-7, -2, -1, 0, 1, 2, 3, 5, 63, 64, 1009, 1_000_003]
SIGNED = [value for value in EDGES if -(2**63) <= value < 2**63]
FIELDS = {"signed": -(2**63) + 1, "unsigned": 2**64 - 2, "words": [2**63 + 5, 3], "counts": [2**53 + 1, -9]}
PARAMETERS = {"small": 2**31 + 1, "large": 2**64 - 59, "table": [2**62 + 3, -5]}

READS = [
    *("x[1]", "x[2]", "x[3]", "x[1]", "x[2]", "own[1]", "own[2]", "(x[1] / 7 > x[2])", "(own[3] <= 0)"),
    *("state.signed", "state.unsigned", "state.words[x[1] & 1]", "state.counts[x[2] & 1]"),
    *("self.small", "self.large", "self.table[x[3] & 1]", "step.i", "step.shared.integer(2**62, step.i)"),
]
OPERATORS = ["+", "-", "*", "+", "-", "*", "//", "%", "&", "|", "^", "<", "<=", "==", "!=", ">", ">="]
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in OPERATORS),
    *("(-{})", "(+{})", "(~int({}))", "(not {})", "abs({})", "int({})", "bool({})", "round({})", "round({}, -1)"),
    *("({} << {} % 70)", "({} >> {} % 70)", "({} >> {})", "({} ** ({} % 4))", "(2 ** ({} % 66))", "pow({}, 5, {})"),
    *("divmod({}, {})[0]", "divmod({}, {})[1]", "min({}, {})", "max({}, {}, {})", "sum([{}, {}, {}])", "sum(own)"),
    *("({} and {})", "({} or {})", "({} if {} else {})", "int({}).bit_length()", "helper({}, {})"),
    *("int({} / {})", "round({} / 4)", "({} / {} < {})", "(float({}) == {})", "({} >= 2.0**53)", "({} < 2.0**63)"),
    *("(({} * {} + {}) % (2**61 - 1))", "({} * {} & 2**64 - 1)", "({} * {} >> 64)", "({} * {} % 2**64)"),
    *("int(np.uint64({} % 2**64) * np.uint64({} % 2**64) % 1009)", "int(np.uint32({} & 0xFFFFFFFF) * 16777619 - 5)"),
]
BODIES = [
    "record(state, step, {})",
    "v = {}; v *= {}; v -= {}; record(state, step, v)",
    "v = {}\n        for j in range(3):\n            v += {} * j\n        record(state, step, v)",
    "for j in range(3):\n            record(state, step, {} * j + j - 1 + {} + 2 * j)",
    "state.ratio[step.i] = {} / {}",
]
PRELUDE = """
def helper(a, b):
    return a * b - 1 if a > b else b

def record(state, step, v):
    state.low[step.i], state.high[step.i] = v & 2**62 - 1, (v >> 62) % (2**61 - 1)

def update(self, state, x, step):
    own = made(x)
"""


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(READS) if rng.random() < 0.7 else f"({rng.choice([*EDGES, *SMALL * 4, True, False])})"
    return filled(rng, rng.choice(FORMS), depth - 1)


def filled(rng, form, depth):
    return form.format(*(expression(rng, depth) for _ in range(form.count("{}"))))


def sample(rng, program):
    pools = [SMALL, SMALL, SIGNED, [rng.getrandbits(rng.randint(1, 63)) * rng.choice((1, -1))]]
    return [program, *(rng.choice(rng.choice(pools)) for _ in range(3))]


def define(programs, made):
    names = {"np": np, "made": made, "__name__": __name__}
    exec(PRELUDE + "".join(f"    if x[0] == {k}:\n        {body}\n" for k, body in enumerate(programs)), names)
    return names["update"]


def in_plain_python(update, x, i, shared):
    """What a program records for one sample, or the type of its error."""
    state = SimpleNamespace(**FIELDS, low={}, high={}, ratio={})
    try:
        with np.errstate(over="ignore"):
            update(SimpleNamespace(**PARAMETERS), state, x, SimpleNamespace(i=i, shared=shared))
    except (ArithmeticError, ValueError) as error:
        return type(error)
    return state.low.get(i, 0), state.high.get(i, 0), state.ratio.get(i, 0)


class Programs(sl.MemoryBoundedAlgorithm):
    sample_dtype = np.int64
    small, large, table = PARAMETERS["small"], PARAMETERS["large"], np.array(PARAMETERS["table"])

    def layout(self, shape, n):
        return {
            "signed": sl.Int((), 64),
            "unsigned": sl.Int((), 64, signed=False),
            "words": sl.Int(2, 64, signed=False),
            "counts": sl.Int(2, 64),
            "low": sl.Int(BATCH * SAMPLES, 63),
            "high": sl.Int(BATCH * SAMPLES, 63),
            "ratio": sl.Float(BATCH * SAMPLES, 11, 52),
        }

    def start_pass(self, state, step):
        for name, value in FIELDS.items():
            setattr(state, name, value)

    def estimate(self, state, step):
        return list(zip(state.low.tolist(), state.high.tolist(), state.ratio.tolist(), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(PROGRAMS // BATCH))
def test_plain_python_and_both_engines_agree(seed, python_updates, record_property):
    rng = random.Random(seed)
    programs = [filled(rng, rng.choice(BODIES), rng.randint(1, 2)) for _ in range(BATCH)]
    algorithm = type("Batch", (Programs,), {"update": define(programs, lambda x: x + 0)})()
    shared = Coins(root_key(0, "shared coins"))
    plain, rows, wanted, failing = define(programs, list), [], [], {}
    for x in (sample(rng, k) for k in range(BATCH) for _ in range(SAMPLES)):
        outcome = in_plain_python(plain, x, len(rows), shared)
        if isinstance(outcome, tuple):
            rows.append(x)
            wanted.append(outcome)
        elif isinstance(first := in_plain_python(plain, x, 0, shared), type):
            failing[x[0], first] = x

    for engine in ("python", "numba"):
        python_updates.clear()
        for x, found, expected in zip(rows, algorithm.run(rows, engine=engine).estimate, wanted, strict=False):
            assert found == expected, f"{engine}, x = {x}: {programs[x[0]]}"
        compiled = len(rows) - len(python_updates)
        for (_, error), x in failing.items():
            with pytest.raises(error):
                algorithm.run([x], engine=engine)
    assert compiled > len(rows) / 3
    record_property("counts", (len(rows), compiled, len(failing)))
