"""Noticing when a hook takes random numbers from a global generator or from the operating system."""

import gc
import importlib
import os
import pickle
import random
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np

from .bytecode import Place
from .contents import GLOBAL_RANDOM
from .origins import Origin, origin_of_module, within

T = TypeVar("T")

_SYSTEM, _GLOBAL = "the operating system", "a global generator"


class Draw(NamedTuple):
    """Where random numbers came from, and the line that asked for them if it is known."""

    source: str
    place: Place | None
    entropy: int | None = None
    generators: Sequence[Any] = ()
    """NumPy's generators that `entropy` may have been taken to seed."""

    def is_in_use(self) -> bool:
        """`RandomState(0)`, like a copy of any generator, is first seeded by the system and then seeded again."""
        seeds = [getattr(generator.seed_seq, "entropy", None) for generator in self.generators]
        return not seeds or any(seed is self.entropy for seed in seeds)


def is_users(frame: FrameType) -> bool:
    return origin_of_module(frame.f_globals.get("__name__", "")) is Origin.USER


def _awaits_seed(generator: Any) -> bool:
    # One that was seeded as `RandomState(0)` is has no seed sequence either, but it has a state.
    has_state = isinstance(generator, np.random.MT19937) and generator.state["state"]["key"].any()
    return generator.seed_seq is None and not has_state


def _generators_being_made() -> list[Any]:
    """They are made in compiled code, which has no frames to look into, so they are sought among the newest objects."""
    kind = np.random.BitGenerator
    for generation in range(3):
        found = [held for held in gc.get_objects(generation) if issubclass(type(held), kind) and _awaits_seed(held)]
        if found:
            break
    return found


class EntropyTracer:
    """Watches the calls that one hook makes, unless a profiler has that place already."""

    def __init__(self, outermost: FrameType) -> None:
        self._outermost, self._tracing = outermost, sys.getprofile() is None
        self._draws: list[Draw] = []
        self._before = self._global_states()

    def _global_states(self) -> tuple[Any, ...]:
        """A Dask worker's other threads draw from `random` too, so its state is compared only as a last resort."""
        return pickle.dumps(np.random.get_state(legacy=False)), None if self._tracing else random.getstate()

    def call(self, hook: Callable[..., T], args: tuple[Any, ...]) -> T:
        """Call the hook. A context manager could be interrupted on its way out, and leave the tracer on."""
        try:
            if self._tracing:
                sys.setprofile(self._trace)
            return hook(*args)
        finally:
            if self._tracing:
                sys.setprofile(None)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> None:
        makes_seed = frame.f_code is random.SystemRandom.getrandbits.__code__
        if event == "c_call":
            if argument is os.urandom and not makes_seed:
                self._record(frame, _SYSTEM)
            elif getattr(argument, "__self__", None) is GLOBAL_RANDOM and argument.__name__ != "getstate":
                self._record(frame, _GLOBAL)
        elif event == "return" and makes_seed:
            self._record(frame, _SYSTEM, entropy=argument)
        elif event == "call" and frame.f_code is random.Random.seed.__code__ and frame.f_locals["a"] is None:
            self._record(frame, _SYSTEM)

    def _record(self, frame: FrameType | None, source: str, entropy: int | None = None) -> None:
        place = None
        while frame is not None and frame is not self._outermost:
            if within(frame.f_globals.get("__name__", ""), (importlib.__name__, numba.__name__)):
                return  # an import or a compilation may seed a generator of its own
            if place is None and is_users(frame):
                place = Place(frame.f_code.co_filename, frame.f_lineno)
            frame = frame.f_back
        self._draws.append(Draw(source, place, entropy, () if entropy is None else _generators_being_made()))

    def first_draw(self) -> Draw | None:
        """A draw that could not be replayed, if there was one."""
        moved = Draw(_GLOBAL, None) if self._global_states() != self._before else None
        return next(filter(Draw.is_in_use, self._draws), moved)
