"""Definition 1's loop: a state taken through ranges of samples, hook by hook."""

import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
from bitarray import bitarray

from .._numba.jit import JIT_DISABLED
from .._numba.selftest import NotCompiled
from ..coins import Coins, child_key, root_key
from ..context import raise_if_stopped, warn
from ..data.answers import Deferred, Oracle, dense_oracle
from ..data.predictions import Predictions, as_prediction
from ..data.probes import as_probe
from ..data.samples import Feed, Source, require_finite
from ..errors import CompileError, EngineWarning, InputError, Stopped
from ..state.audit import Loss
from ..state.layout import Memory, Records
from ..step import Step
from ..validate import one_of
from ..verdict import convergence_warnings, rounding_warnings
from ..witness import Comparison, Refuted, Witness
from .arithmetic import call_update
from .commit import Visit, commit
from .passes import Pass, Writing
from .plan import COIN_SETS, HOOKS, Compiled, Plan
from .python_engine import State, as_answer, as_sample

_COINS = HOOKS | {"predict": HOOKS["report"]}  # neither can pass anything on to the state, or to the other
_CHUNK_SECONDS = 0.1
_MANY_RERUNS = 1000
_TRIAL_SAMPLES = 256  # code that does not compile is tried on this many first, since a leak is the likelier cause


@lru_cache(maxsize=64)
def _recent_key(root: np.uint64, j: int) -> np.uint64:
    """The Python engine asks for a pass's key at every sample."""
    return np.uint64(child_key(root, j))


def require_nothing(returned: Any, where: str) -> None:
    if returned is not None:
        raise InputError(
            f"{where} returned a value, which would be lost; assign to a field instead, as in `state.u = new`"
        )


class Execution:
    """One state on its way through a run. Nothing but `memory` depends on the samples seen."""

    rounding_bound: float | None = None
    """How far the roundings that it does not simulate could have moved a sum."""
    on_progress: Callable[[int], None] | None = None
    """Told, after each chunk, how many samples the run has read."""

    def __init__(
        self, plan: Plan, seed: int, engine: str = "auto", bits: bitarray | None = None, records: Records | None = None
    ) -> None:
        self.plan, self.memory = plan, Memory(plan.layout, bits, records)
        engine = "python" if engine == "auto" and JIT_DISABLED else engine
        self._asked = one_of("engine", engine, ("auto", "numba", "python"))
        self.engine = "python" if engine == "python" else "numba"
        """The engine that has absorbed most of the samples."""
        self._compiles, self._offered = engine != "python", 0  # the count is of samples given to compiled code
        self._root, self._shared = root_key(seed, "coins"), Coins(root_key(seed, "shared coins"))
        self.audit_stride = plan.audit_stride
        self._reruns, self._warned = 0, records is not None  # an earlier range has given the warning
        self._witnesses: set[Witness] = set()  # of the compiled code that the state has been through
        self.witness_singles = False
        """Whether every sample that comes on its own is witnessed."""
        self.predictions = Predictions() if "predict" in plan.job else None
        self._standing_at = 0  # the `step.i` of every prediction, where none is followed by an update

    def _pass_key(self, hook: str, t: int) -> np.uint64:
        return _recent_key(self._root, t * COIN_SETS + _COINS[hook])

    def step(self, hook: str, t: int, i: int) -> Step:
        """What `hook` is told at sample i of pass t."""
        plan, coins = self.plan, Coins(np.uint64(child_key(self._pass_key(hook, t), i)))
        return Step(t, i, plan.passes, plan.n, plan.shape, coins, self._shared)

    def _call(self, hook: str, t: int, i: int, keep: bool = False) -> Any:
        """Call a hook other than `update`. Its writes to the state count only if `keep`."""
        if hook in self.plan.absent:
            return None
        self.require_unrefuted()
        state, step = State(self.memory, hook), self.step(hook, t, i)
        where = hook if hook in ("estimate", "report") else f"{hook} at pass {t}"
        result = self.plan.guard.call(where, self.plan.hook(hook), state, step)
        if keep:
            require_nothing(result, where)
            commit(self.memory, state, step.coins, where)
        return result

    def require_unrefuted(self) -> None:
        """Raise if the state has been through compiled code that has since been barred."""
        for witness in self._witnesses:
            if witness.reason:
                raise Refuted(witness.code, witness.reason)

    def _feed(self, source: Source, t: int) -> Feed:
        plan = self.plan
        if not plan.algorithm._has_probe:
            return source.feed(plan.dtype)
        return source.feed(plan.dtype, as_probe(self._call("probe", t, 0)), t, plan.passes - t - 1)

    def _feed_to_answer(self, source: Source) -> tuple[Feed, Oracle]:
        """Rows from which any probe can be answered, for a `probe` that is called for each sample."""
        if not source.matrix_free:
            return source.feed(), dense_oracle(source.sample_shape)
        deferred, passes = Deferred(), self.plan.passes
        refusal = f"{type(self.plan.algorithm).__name__}'s probe changes with every sample"
        if passes > 1:
            raise InputError(
                f"{refusal}, and a matrix-free stream can answer that in one pass only, not {passes}; "
                "make one pass, or use stream(n) without matrix_free=True"
            )
        feed = source.feed(probe=deferred)
        if deferred.oracle is None:
            raise InputError(f"{refusal}, which this matrix-free stream cannot answer; use dense samples")
        return feed, deferred.oracle

    def advance(self, source: Source, t: int, first: int, vetted: bool = False) -> None:
        """Absorb `source`, whose samples are numbered from `first`, as part of pass t.

        `vetted` says that an earlier pass found these samples finite.
        """
        raise_if_stopped()
        if first == 0:
            self.start_pass(t)
        self.absorb(source, t, first, vetted)
        if first + source.n == self.plan.n:
            self.end_pass(t)

    def start_pass(self, t: int) -> None:
        """Call the hook that begins pass t."""
        self._call("start_pass", t, 0, keep=True)

    def absorb(self, source: Source, t: int, first: int, vetted: bool = False) -> None:
        """Call `update` on each sample, unless the pass is idle."""
        if t > 0 and self._call("idle", t, 0):
            self.reached(t, first + source.n)
            return
        feed, oracle = self._feed_to_answer(source) if self.plan.probes_each_sample else (self._feed(source, t), None)
        self._absorb(feed, oracle, source.n, t, first, vetted)

    def end_pass(self, t: int, i: int | None = None) -> None:
        """Call the hook that ends pass t, as if sample i were its last."""
        self._call("end_pass", t, self.plan.n - 1 if i is None else i, keep=True)

    def predict(self, features: np.ndarray, t: int, i: int) -> np.ndarray:
        """The prediction for each row of finite features, if it were sample i of pass t. The plan must not update."""
        self.predictions, self._standing_at = Predictions(), i
        self._absorb(Feed(features.shape[1:], lambda a, b: features[a:b], 0), None, len(features), t, 0, vetted=True)
        return self.predictions.before(len(features))

    def _writing(self, predictions: Predictions, feed: Feed, n: int, t: int, first: int) -> Writing:
        """Make room for n more predictions. The very first is also made in Python, which gives the shape of all."""
        shape = predictions.rows.shape[1:]
        if not len(predictions.rows):
            require_finite(row := feed.read(0, 1), first)
            shape = self._predict_one(self.memory, row, t, first).shape
        predictions.make_room(first + n, shape)
        features = np.empty(self.plan.features, self.plan.dtype)
        return Writing(self._pass_key("predict", t), features, predictions.rows, predictions.first, self._standing_at)

    def _absorb(self, feed: Feed, oracle: Oracle | None, n: int, t: int, first: int, vetted: bool) -> None:
        plan, writing = self.plan, self._writing(self.predictions, feed, n, t, first) if self.predictions else None
        rank = writing.rows.ndim - 1 if writing else 0
        compiled = None if self._asked == "python" else plan.compiled(feed.shape, rank)
        self.require_unrefuted()
        most, start = plan.chunk_entries // (feed.entries or 1) or 1, 0
        now = Pass(t, self._pass_key("update", t), self._shared.key, self.audit_stride, vetted, None, writing)
        if isinstance(compiled, Compiled):
            self._witnesses.add(compiled.witness)
            if oracle:
                now = now._replace(asking=compiled.loop.asking(self._pass_key("probe", t), oracle))
        reruns = self._reruns
        while start < n and isinstance(compiled, Compiled):
            began, count = time.perf_counter(), min(most, 1 + int(_CHUNK_SECONDS / plan.seconds_per_sample), n - start)
            self._absorb_compiled(compiled, feed.read(start, start + count), oracle, first + start, now)
            plan.seconds_per_sample = max((time.perf_counter() - began) / count, plan.seconds_per_sample / 256)
            start += count
            self.reached(t, first + start)
        while start < n:
            block = feed.read(start, min(start + min(most, _TRIAL_SAMPLES), n))
            here = now._replace(vetted=bool(np.isfinite(block).all()))
            for r in range(len(block)):
                thorough = (start + r + 1) & (start + r) == 0
                self._absorb_one(block[r : r + 1], oracle, first + start + r, here, thorough)
            if isinstance(compiled, NotCompiled):
                self._fall_back(compiled)
            start += len(block)
            self.reached(t, first + start)
        self.engine = "numba" if self._compiles and 2 * self._reruns <= self._offered else "python"
        if not self._compiles or self._reruns > reruns:  # compiled code can write nothing but the state
            plan.guard.verify(f"{' or '.join(plan.job)} at pass {t}")

    def reached(self, t: int, stop: int) -> None:
        """Note that the first `stop` samples of pass t are done. The run may be stopped here."""
        raise_if_stopped()
        if self.on_progress:
            self.on_progress(t * self.plan.n + stop)

    def _fall_back(self, failure: NotCompiled) -> None:
        hooks = " with its ".join(self.plan.compiled_hooks)
        text = f"numba cannot compile {type(self.plan.algorithm).__name__}.{hooks}: {failure.reason}"
        if self._asked == "numba":
            raise CompileError(f"{text}; {failure.remedy}, or leave out engine='numba'")
        self._compiles = False
        self._warn(f"{text}. It runs on the much slower Python engine; {failure.remedy}, or pass engine='python'.")

    def _warn(self, text: str) -> None:
        if not self._warned:
            self._warned = True
            warn(EngineWarning(text))

    def _absorb_compiled(
        self, compiled: Compiled, block: np.ndarray, oracle: Oracle | None, first: int, now: Pass
    ) -> None:
        """In stretches, between which the witness has a sample."""
        r, witness, self._offered = 0, compiled.witness, self._offered + len(block)
        while r < len(block):
            if count := 0 if self.witness_singles and len(block) == 1 else min(witness.unwatched(), len(block) - r):
                began = time.perf_counter()
                self._absorb_stretch(compiled, block[r : r + count], oracle, first + r, now)
                witness.passed(count, time.perf_counter() - began)
            else:
                self._absorb_witnessed(compiled, block[r : r + 1], oracle, first + r, now)
            r += count or 1

    def _absorb_witnessed(self, compiled: Compiled, row: np.ndarray, oracle: Oracle | None, i: int, now: Pass) -> None:
        """Sample i, on both engines. The compiled result is kept, so that no bit depends on when the witness looks."""
        began = time.thread_time()
        comparison = Comparison(self.memory, row, lambda memory, x: vars(self._update_one(memory, x, oracle, i, now)))
        self._absorb_stretch(compiled, row, oracle, i, now)
        try:
            with np.errstate(all="ignore"):
                difference = comparison.difference(self.memory) if "update" in self.plan.job else None
                if now.writing and not difference:
                    ours = now.writing.rows[i - now.writing.first]
                    difference = comparison.misprediction(ours, partial(self._predict_one, t=now.t, i=i))
        except Stopped:
            raise
        except Exception as error:
            difference = f"only Python raises {type(error).__name__} ({error})"
        if difference:
            reason = f"the compiled code differed from Python at sample {i} of pass {now.t}, where {difference}"
            (refuted := Refuted(compiled.witness.code, reason)).record()
            raise refuted
        compiled.witness.checked(time.thread_time() - began)

    def _absorb_stretch(
        self, compiled: Compiled, block: np.ndarray, oracle: Oracle | None, first: int, now: Pass
    ) -> None:
        r = 0
        while (r := r + compiled.loop.absorb(self.memory, block[r:], first + r, now)) < len(block):
            self._absorb_one(block[r : r + 1], oracle, first + r, now)
            r, self._reruns = r + 1, self._reruns + 1
            if self._reruns == _MANY_RERUNS:
                self._warn(
                    f"{type(self.plan.algorithm).__name__}.update keeps passing samples to the much slower Python "
                    "engine, to be exact; look for an integer to a negative power (write 2.0**-k), integers past 64 "
                    "bits, float32, a loop over a set, or a write beside a strided view (see 'What compiles' in the "
                    "manual)"
                )

    def _absorb_one(self, row: np.ndarray, oracle: Oracle | None, i: int, now: Pass, thorough: bool = False) -> None:
        """Sample i, given as a block of one row, on the Python engine."""
        raise_if_stopped()
        if not now.vetted:
            require_finite(row, i)
        if self.predictions:
            self.predictions.write(i, self._predict_one(self.memory, row, now.t, i))
        if "update" in self.plan.job:
            self._update_one(self.memory, row, oracle, i, now, thorough)

    def _predict_one(self, memory: Memory, row: np.ndarray, t: int, i: int) -> np.ndarray:
        plan, where = self.plan, f"predict at sample {i}"
        step = self.step("predict", t, i if "update" in plan.job else self._standing_at)
        arguments = (State(memory, "predict"), as_sample(row.reshape(1, row.size)[:, : plan.features], 0), step)
        return as_prediction(
            plan.guard.call(where, call_update, plan.hook("predict"), *arguments, thorough=False), where
        )

    def _update_one(
        self, memory: Memory, row: np.ndarray, oracle: Oracle | None, i: int, now: Pass, thorough: bool = False
    ) -> State:
        """Returns the state as `update` left it."""
        plan, t = self.plan, now.t
        if oracle is not None:
            row = self._answer(memory, oracle, row[0], t, i, thorough)[None]
        state, step = State(memory, "update"), self.step("update", t, i)
        where, arguments = f"update at pass {t}, sample {i}", (plan.hook("update"), state, as_sample(row, 0), step)
        require_nothing(plan.guard.call(where, call_update, *arguments, thorough=thorough), where)
        commit(memory, state, step.coins, where, Visit(t, i, self.audit_stride))
        return state

    def _answer(self, memory: Memory, oracle: Oracle, row: np.ndarray, t: int, i: int, thorough: bool) -> np.ndarray:
        """The answer to sample i's own probe."""
        where, state = f"probe at pass {t}, sample {i}", State(memory, "a sample's probe")
        arguments = (self.plan.hook("probe"), state, self.step("probe", t, i))
        x = oracle.answer(as_probe(self.plan.guard.call(where, *arguments, thorough=thorough)), row)
        if not np.isfinite(x).all():
            raise InputError(f"the answer to the {where} overflowed; normalise its vector, or rescale the samples")
        return x

    def estimate(self, t: int | None = None, i: int | None = None) -> Any:
        """g of the present state, as at sample i of pass t. The default is the run's last."""
        t, i = self.plan.passes - 1 if t is None else t, self.plan.n - 1 if i is None else i
        return as_answer(self._call("estimate", t, i))

    def report(self) -> dict[str, Any]:
        """What the algorithm has to say of the present state."""
        return dict(self._call("report", self.plan.passes - 1, self.plan.n - 1) or {})

    def complaints(self, report: Mapping[str, Any], losses: Mapping[str, Loss] | None = None) -> list[Warning]:
        """The warnings that the run has earned, if it ends here. By default the losses are those of its own audits."""
        return [
            *rounding_warnings(self.plan.layout, self.memory.losses() if losses is None else losses),
            *convergence_warnings(type(self.plan.algorithm).__name__, self.plan.passes, report),
        ]
