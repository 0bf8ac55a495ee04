"""The states that an algorithm can reach, and how each hook moves probability between them."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._engine.arithmetic import call_update
from .._engine.execution import require_nothing
from .._engine.plan import Plan
from .._engine.python_engine import State, as_sample
from ..errors import InputError, StateOverflowError
from ..state.formats import RealFormat
from ..state.layout import Memory
from ..state.settling import settle
from .branching import Branch, BranchingStep, Uniform

MAX_STATES = 2**15
MAX_CALLS = 10**7
"""The most calls of `update` in a pass. One that reads `step.i` is counted again for each sample to come."""
MAX_MOVES = 2 * 10**9
"""The most transitions, summed over the samples."""
NEGLIGIBLE = 1e-15
"""An overflow that is less likely than this is left out of the law."""

_MAX_WORDS = 2**25  # of all the states together
_OVERFLOWED, _START = 0, 1
_ANY_KEY = np.uint64(0)
_MOVE = np.dtype([("source", np.intp), ("target", np.intp), ("probability", float)])


def _as_key(estimate: Any) -> Any:
    """An estimate in a form that is equal to itself and can key a dict."""
    if isinstance(estimate, Uniform):
        return estimate.value()
    if isinstance(estimate, np.ndarray | np.generic):
        estimate = estimate.tolist()
    if isinstance(estimate, list | tuple):
        return tuple(map(_as_key, estimate))
    if isinstance(estimate, dict):
        return _as_key(list(estimate.items()))
    if estimate is not None and type(estimate).__hash__ in (None, object.__hash__):
        raise InputError(f"the estimate is a {type(estimate).__name__}, which has no law; return numbers or text")
    hash(estimate)  # any coin inside it must fall before its branch is weighed
    return estimate if estimate == estimate else np.nan


def _occupied(law: np.ndarray) -> list[int]:
    return [state for state in range(_START, len(law)) if law[state]]


class Chain:
    """A law over states is an array. States are numbered as they are first reached, after one for any overflow."""

    def __init__(self, plan: Plan, samples: np.ndarray, probabilities: list[float]) -> None:
        self._plan, self._memory = plan, Memory(plan.layout)
        self._letters = [(as_sample(samples, row), probability) for row, probability in enumerate(probabilities)]
        self._words = self._memory.words[: plan.layout.words].data.cast("B")
        self._states = [b"", bytes(self._words)]
        self._numbers = {state: number for number, state in enumerate(self._states)}
        self._overflow: StateOverflowError | None = None

    def laws(self) -> Iterator[np.ndarray]:
        """The law of the state before the first sample, and after each. The last follows `end_pass`."""
        n, law = self._plan.n, self._apply("start_pass", 0, np.array([0.0, 1.0]))
        lasting = np.array([(_OVERFLOWED, _OVERFLOWED, 1.0)], _MOVE)  # the moves that did not read i
        known = np.arange(MAX_STATES + 1) == _OVERFLOWED
        calls = 0
        for i in range(n):
            yield law
            moves, sources = lasting, np.flatnonzero((law > 0) & ~known[: len(law)]).tolist()
            new: dict[bool, list[tuple[int, int, float]]] = {False: [], True: []}
            for done, source in enumerate(sources, 1):
                found, read_i = self._moves("update", i, source)
                new[read_i] += found
                known[source], calls = not read_i, calls + len(found)
                if calls + (len(sources) - done) * len(self._letters) + len(new[True]) * (n - 1 - i) > MAX_CALLS:
                    self._refuse(f"more than the limit of {MAX_CALLS:,} calls of update")
            if new[False]:
                moves = lasting = np.concatenate([lasting, np.array(new[False], _MOVE)])
            if new[True]:
                moves = np.concatenate([lasting, np.array(new[True], _MOVE)])
            if len(moves) * n > MAX_MOVES:
                self._refuse(f"{len(moves):,} transitions at each of {n:,} samples, past the limit of {MAX_MOVES:,}")
            law = self._moved(law, moves)
        yield self._apply("end_pass", n - 1, law)

    def estimates(self, law: np.ndarray) -> dict[Any, float]:
        """The law of the estimate, given that of the final state."""
        found: dict[Any, float] = {}
        for source in _occupied(law):
            for value, probability in Branch.all_of(functools.partial(self._estimate, source)):
                found[value] = min(1.0, found.get(value, 0.0) + float(law[source]) * probability)
        self._plan.guard.verify("a hook")
        return found

    def states(self) -> list[Any]:
        """Each state's value, or a tuple of its fields' values, in the order of a law's entries after the first."""
        found = []
        for state in self._states[_START:]:
            self._words[:] = state
            values = _as_key([*vars(self._memory.snapshot()).values()])
            found.append(values[0] if len(values) == 1 else values)
        return found

    def _refuse(self, need: str) -> None:
        name = type(self._plan.algorithm).__name__
        raise InputError(f"the exact law of {name} needs {need}; use fewer states or samples, or trials with sl.sweep")

    def _load(self, source: int, hook: str) -> State:
        self._words[:] = self._states[source]
        return State(self._memory, hook)

    def _estimate(self, source: int, branch: Branch) -> Any:
        plan, state = self._plan, self._load(source, "estimate")
        step = BranchingStep(branch, plan.n - 1, plan.n, plan.shape)
        return _as_key(plan.guard.call("estimate", plan.hook("estimate"), state, step, thorough=False))

    def _apply(self, hook: str, i: int, law: np.ndarray) -> np.ndarray:
        if hook in self._plan.absent:
            return law
        moves = [move for source in _occupied(law) for move in self._moves(hook, i, source)[0]]
        return self._moved(law, np.array([(_OVERFLOWED, _OVERFLOWED, 1.0), *moves], _MOVE))

    def _moved(self, law: np.ndarray, moves: np.ndarray) -> np.ndarray:
        law = np.bincount(moves["target"], law[moves["source"]] * moves["probability"], len(self._states))
        if self._overflow and law[_OVERFLOWED] > NEGLIGIBLE:
            self._overflow.add_note(f"A run overflows with probability at least {law[_OVERFLOWED]:.3g}.")
            raise self._overflow
        return law

    def _moves(self, hook: str, i: int, source: int) -> tuple[list[tuple[int, int, float]], bool]:
        """Where a hook takes one state, with what probabilities, and whether it read `step.i`."""
        plan, moves, read_i = self._plan, [], False
        function = plan.hook(hook)
        where = f"update at pass 0, sample {i}" if hook == "update" else f"{hook} at pass 0"

        def target(x: Any, branch: Branch) -> int:
            nonlocal read_i
            state, step = self._load(source, hook), BranchingStep(branch, i, plan.n, plan.shape)
            arguments = (call_update, function, state, x, step) if hook == "update" else (function, state, step)
            try:
                require_nothing(plan.guard.call(where, *arguments, thorough=False), where)
                return self._commit(state, branch, where)
            except StateOverflowError as error:
                self._overflow = error
                return _OVERFLOWED
            finally:
                read_i |= step.read_i

        for x, share in self._letters if hook == "update" else [(None, 1.0)]:
            for reached, probability in Branch.all_of(functools.partial(target, x)):
                moves.append((source, reached, share * probability))
        return moves, read_i

    def _commit(self, state: State, branch: Branch, where: str) -> int:
        """Round and store the fields that a hook used, and return the number of the state that results."""
        for name, value in vars(state).items():
            declared = self._plan.layout.formats[name]
            if isinstance(declared, RealFormat) and declared.is_stochastic:
                declared, value = _to_nearest(declared), _neighbour(name, declared, value, branch)
            if type(value) is int and declared.bounds[0] <= value <= declared.bounds[1]:  # the common case, quickly
                self._memory.fields[name][0] = value
            else:
                self._memory.fields[name][:], _ = settle(name, declared, value, _ANY_KEY, where)
        words = bytes(self._words)
        if words not in self._numbers:
            if len(self._states) > (most := min(MAX_STATES, _MAX_WORDS // self._plan.layout.words)):
                self._refuse(f"more than the limit of {most:,} states")
            self._numbers[words] = len(self._states)
            self._states.append(words)
        return self._numbers[words]


@functools.lru_cache
def _to_nearest(declared: RealFormat) -> RealFormat:
    return dataclasses.replace(declared, rounding="nearest")


def _neighbour(name: str, declared: RealFormat, value: Any, branch: Branch) -> np.ndarray:
    """Where stochastic rounding takes a value on this branch. One that no rounding can mend is returned as it is."""
    wanted, limit = np.array(value, float).ravel(), declared.bounds[1]
    if declared.overflow == "saturate":
        np.clip(wanted, -limit, limit, out=wanted, where=np.isfinite(wanted))
    steps, rounded = declared.steps(wanted), wanted.copy()
    if not (np.abs(wanted) - steps < limit).all():
        return np.asarray(value)
    declared.kernel(rounded, declared.spec, _ANY_KEY)
    between = np.flatnonzero(rounded != wanted)
    if len(between) > 1:  # the engine's coins for one field are not quite independent
        branch.refuse(f"the stochastic rounding of several entries of field '{name}' at once", "give each a field")
    for j in between:
        gap = wanted[j] - rounded[j]
        if branch.is_below(("rounding", name), abs(gap) / steps[j]):
            rounded[j] = np.copysign(rounded[j] + np.copysign(steps[j], gap), wanted[j])
    return rounded.reshape(np.shape(value))
