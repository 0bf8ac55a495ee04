"""The conformance check: does an algorithm really live in its s bits, and a protocol on its board?"""

import itertools
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._engine.blas import serial_blas
from ._engine.execution import Execution
from ._engine.plan import Plan
from ._engine.python_engine import State
from .algorithm import MemoryBoundedAlgorithm
from .context import trial, warn
from .data.samples import Source
from .errors import InputError, StreamlbError
from .method import Examination, Method
from .state.layout import Memory
from .validate import one_of

_SINGLES = 64  # samples at the start of each pass that are replayed one at a time
_COMPARED = 512  # samples, over all the passes, that are given to both engines


class Finding(NamedTuple):
    """One property, and whether the algorithm has it."""

    name: str
    passed: bool
    detail: str = ""


@dataclass(frozen=True, repr=False)
class CheckReport:
    """The findings of `check`. It is true if all passed, and prints as a list."""

    findings: tuple[Finding, ...]
    run: Any
    """The run that the others were compared with: a `Run` or a `ProtocolRun`, or None if it did not finish."""
    warnings: tuple[Warning, ...] = ()
    """What that run warned of. A warning does not fail the check."""

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [
            f"{'ok' if passed else 'FAILED':<6} {name}{detail and ': ' + detail}"
            for name, passed, detail in self.findings
        ]
        return "\n".join([*lines, *(f"warned {type(warning).__name__}: {warning}" for warning in self.warnings)])


class ConformanceError(StreamlbError, AssertionError):
    """An algorithm or a protocol failed `check`."""


def same(a: Any, b: Any) -> bool:
    """Whether two estimates are equal in every part. Two functions are if they have one code and hold equal values."""
    if a is b:
        return True
    if isinstance(a, types.FunctionType) and isinstance(b, types.FunctionType):
        held = ([f.__defaults__, *(cell.cell_contents for cell in f.__closure__ or ())] for f in (a, b))
        return a.__code__ is b.__code__ and same(*held)
    if isinstance(a, State) and isinstance(b, State):  # its attributes are only the fields read so far
        return bool(a._State__memory.pack() == b._State__memory.pack())
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(same, a, b))
    if type(a) is type(b) and getattr(a, "__dict__", None) and not isinstance(a, np.ndarray):
        return same(vars(a), vars(b))
    a, b = np.asarray(a), np.asarray(b)
    return a.shape == b.shape and bool(np.all((a == b) | ((a != a) & (b != b))))


class _Streaming:
    """The tests of an algorithm."""

    def __init__(self, algorithm: MemoryBoundedAlgorithm, samples: Any, **options: Any) -> None:
        self.algorithm, self.samples = algorithm, samples
        self.options: dict[str, Any] = options | {"assume": True}
        self.run = algorithm.run(samples, **options)
        self.seed, self.engine = options["seed"], options["engine"]
        self.shape, self.n = Source.of(samples).sample_shape, self.run.profile.N

    def examination(self) -> Examination:
        tests: dict[str, Callable[[], str]] = {
            "bits round trip": self.round_trip,
            "same seed gives same bits": self.rerun,
            "chunking changes nothing": lambda: self.rerun(observe=lambda state: None, every=self.n // 13 + 1),
            "replay from bits": self.replay,
        }
        if self.run.engine == "numba":
            tests["both engines agree"] = self.engines
        return Examination(self.run, tests)

    def _compare(self, state: Any, estimate: Any) -> str:
        if state != self.run.state:
            return f"{(state ^ self.run.state).count()} of {len(state)} final bits differ"
        return "" if same(estimate, self.run.estimate) else "the bits agree, but the estimates differ"

    def round_trip(self) -> str:
        layout = self.algorithm.describe(self.shape, self.n)
        memory = Memory(layout)
        changed: list[str] = []

        def observe(state: Any) -> None:
            for name, field in memory.fields.items():
                field[:] = np.reshape(np.array(getattr(state, name), field.dtype), -1)
            again = Memory(layout, memory.pack()).fields
            changed.extend(name for name, field in memory.fields.items() if field.tobytes() != again[name].tobytes())

        self.algorithm.run(self.samples, observe=observe, every=-(-self.n // 8), **self.options)
        return f"field '{changed[0]}' changed when packed and unpacked" if changed else ""

    def rerun(self, **options: Any) -> str:
        again = self.algorithm.run(self.samples, **options, **self.options)
        return self._compare(again.state, again.estimate)

    def replay(self) -> str:
        source, bits = Source.of(self.samples), None
        cuts = sorted({*range(min(self.n, _SINGLES // self.run.profile.T + 2)), self.n // 2, self.n - 1, self.n})
        for t in range(self.run.profile.T):
            for start, stop in itertools.pairwise(cuts):
                place = {"t": t, "start": start, "n": self.n, "seed": self.seed, "assume": True}
                bits = self.algorithm.advance(bits, source.shard(start, stop), engine=self.engine, **place)
        assert bits is not None
        return self._compare(bits, self.algorithm.finish(bits, shape=self.shape, n=self.n, seed=self.seed))

    def engines(self) -> str:
        """Samples from all over the run are witnessed, which raises if the engines differ."""
        source, plan = Source.of(self.samples), Plan.of(self.algorithm, self.shape, self.n)
        chosen = np.linspace(0, self.n - 1, max(2, _COMPARED // plan.passes)).astype(int).tolist()
        cuts = sorted({*chosen, *(i + 1 for i in chosen), self.n})
        execution = Execution(plan, self.seed)
        execution.witness_singles = True
        with serial_blas:
            for t in range(plan.passes):
                for start, stop in itertools.pairwise(cuts):
                    execution.advance(source.shard(start, stop), t, start)
        return ""


def _attempt(name: str, test: Callable[[], str]) -> Finding:
    try:
        fault = test()
    except Exception as error:  # whatever the algorithm raised is a finding about it
        fault = f"{type(error).__name__}: {error}"
    return Finding(name, not fault, fault)


def check(
    algorithm: Method,
    samples: Any,
    *,
    seed: int = 0,
    memory: int | None = None,
    engine: str = "auto",
    strict: bool = True,
    assume: bool = False,
) -> CheckReport:
    """Check on `samples`, in about five runs, that an algorithm conforms to Definition 1 or a protocol to Definition 2.

    An algorithm must run within `memory` bits with no leak; its state must survive packing into s bits; the same seed
    must give the same bits; cutting the samples into other chunks must change nothing; resuming from the bits
    alone must give the same result; and compiled code must do what Python does.
    A protocol must keep to its budget with no leak; the same seed must give the same board; a machine that runs alone
    must write what it wrote; the board alone must give the estimate; and its `lookback` must hold.
    Whether the estimate is any good is not checked.

    A failure raises `ConformanceError`. For grading, `strict=False` returns the report whatever happens.
    """
    if not isinstance(algorithm, Method):
        raise InputError(f"{algorithm!r} is not an algorithm; give an instance of a MemoryBoundedAlgorithm or Protocol")
    if not isinstance(algorithm, MemoryBoundedAlgorithm) and (memory, engine) != (None, "auto"):
        raise InputError("memory= and engine= are for algorithms, and this is a protocol; leave them out")
    one_of("engine", engine, ("auto", "numba", "python"))  # a summed pass has no single samples to cut or replay
    Source.of(samples)  # unusable samples are the caller's fault, not the algorithm's
    exams: list[Examination] = []

    def first_run() -> str:
        if isinstance(algorithm, MemoryBoundedAlgorithm):
            options: dict[str, Any] = {"seed": seed, "memory": memory, "engine": engine, "assume": assume}
            exams.append(_Streaming(algorithm, samples, **options).examination())
        else:
            exams.append(algorithm._examine(samples, seed, assume))
        return ""

    with warnings.catch_warnings(record=True, action="always") as caught:
        findings = [_attempt("runs within its bits, with no leak", first_run)]
    warned = {str(entry.message): entry.message for entry in caught if isinstance(entry.message, Warning)}
    with trial(), warnings.catch_warnings(action="ignore"):
        findings += [_attempt(name, test) for exam in exams for name, test in exam.tests.items()]
    report = CheckReport(tuple(findings), exams[0].run if exams else None, tuple(warned.values()))
    if strict and not report:
        raise ConformanceError(f"{type(algorithm).__name__} does not conform:\n{report}")
    for warning in report.warnings if strict else ():
        warn(warning)
    return report
