"""Averaging over the public coins, by calling a hook once for each way in which they can fall.

Each coin is a uniform number in [0, 1), of which only an interval is known. A comparison that the interval does not
decide cuts it in two: the call goes on with one part, and is made again later with the other.
"""

import bisect
import math
import numbers
import operator
from collections.abc import Callable, Hashable, Iterator
from functools import partialmethod
from typing import Any, NoReturn, TypeVar

import numpy as np

from ..coins import _index
from ..errors import InputError
from ..validate import MAX_N, whole

T = TypeVar("T")

MAX_BRANCHES = 1024
"""The most ways in which the coins of one call may fall."""


class Branch:
    """What is known of the coins in one call."""

    def __init__(self, intervals: dict[Hashable, tuple[float, float]], family: list["Branch"]) -> None:
        self._intervals, self._family = intervals, family
        self.refusal: InputError | None = None

    @classmethod
    def all_of(cls, call: Callable[["Branch"], T]) -> Iterator[tuple[T, float]]:
        """What `call` returns on each branch, with the branch's probability."""
        family: list[Branch] = []
        family.append(cls({}, family))
        for branch in family:  # it grows as the coins are cut
            try:
                result = call(branch)
            finally:
                if branch.refusal:  # even if the hook, or NumPy, caught it
                    raise branch.refusal
            yield result, math.prod([high - low for low, high in branch._intervals.values()])

    def is_below(self, coin: Hashable, cut: float) -> bool:
        """Whether this coin is less than `cut`."""
        low, high = self._intervals.get(coin, (0.0, 1.0))
        if low < cut < high:
            if len(self._family) == MAX_BRANCHES:
                self.refuse(f"coins that fall in more than {MAX_BRANCHES:,} ways in one step", "draw fewer")
            self._family.append(Branch(self._intervals | {coin: (cut, high)}, self._family))
            self._intervals[coin] = low, cut
        return cut > low

    def refuse(self, use: str, remedy: str = "use step.coins.integer(n), or step.coins.uniform() < p") -> NoReturn:
        self.refusal = InputError(f"sl.exact cannot average over {use}; {remedy}, or run trials with sl.sweep")
        raise self.refusal


class Uniform:
    """Stands for `coins.uniform(j)`. It can only be compared with a number."""

    __array_ufunc__: Any = None  # so that NumPy's numbers leave a comparison to this class

    def __init__(self, branch: Branch, coin: Hashable) -> None:
        self._branch, self._coin = branch, coin

    def value(self) -> int:
        """The number itself."""
        self._branch.refuse("a use of coins.uniform other than comparing it with one number")

    def _side(self, number: Any) -> float:
        """A number on the same side of `number` as this one."""
        return -math.inf if self._branch.is_below(self._coin, float(number)) else math.inf

    def _compare(self, relation: Any, other: Any) -> Any:
        if isinstance(other, Uniform):
            other = other.value()
        if not isinstance(other, numbers.Real):
            return relation(self.value(), other)
        return bool(relation(self._side(other) if math.isfinite(other) else 0, other))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.value(), name)


class Integer(Uniform):
    """Stands for `coins.integer(n, j)`, the whole part of n times a coin. A comparison costs few branches for any n."""

    __class__ = int  # type: ignore[assignment]  # for isinstance

    def __init__(self, branch: Branch, coin: Hashable, n: int) -> None:
        super().__init__(branch, coin)
        self._n = n

    def _is_below(self, bound: int) -> bool:
        return self._branch.is_below(self._coin, bound / self._n)

    def value(self) -> int:
        return bisect.bisect_left(range(1, self._n), True, key=self._is_below)

    def _side(self, number: Any) -> float:
        if self._is_below(math.ceil(number)):
            return -math.inf
        return number if self._is_below(math.floor(number) + 1) else math.inf

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(function, method)(*(self.value() if given is self else given for given in inputs), **options)


def _on_value(function: Any) -> Any:
    return lambda coin, *others, **options: function(coin.value(), *others, **options)


for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Uniform, f"__{_name}__", partialmethod(Uniform._compare, getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    _operator = getattr(operator, f"__{_name}__")
    setattr(Uniform, f"__{_name}__", _on_value(_operator))
    setattr(Uniform, f"__r{_name}__", _on_value(lambda value, other, by=_operator: by(other, value)))
for _function in (int, float, bool, hash, repr, format, abs, round, divmod, np.array, math.trunc, operator.index):
    setattr(Uniform, f"__{_function.__name__}__", _on_value(_function))
for _name in ("neg", "pos", "invert"):
    setattr(Uniform, f"__{_name}__", _on_value(getattr(operator, _name)))


class BranchingCoins:
    """Stands for `step.coins`, or for the child of it at the end of `path`."""

    def __init__(self, branch: Branch, path: tuple[Any, ...] = ()) -> None:
        self._branch, self._path = branch, path

    def uniform(self, j: int = 0) -> Uniform:
        return Uniform(self._branch, ("uniform", *self._path, _index(j)))

    def integer(self, n: int, j: int = 0) -> Integer:
        return Integer(self._branch, ("integer", *self._path, _index(j)), whole("n", n, 1, MAX_N))

    def child(self, j: int) -> "BranchingCoins":
        return BranchingCoins(self._branch, (*self._path, _index(j)))

    def __getattr__(self, name: str) -> NoReturn:
        self._branch.refuse(f"coins.{name}")


class BranchingStep:
    """Stands for a `Step` of a single pass, and notes whether `i` was read."""

    t, T, read_i = 0, 1, False

    def __init__(self, branch: Branch, i: int, n: int, shape: tuple[int, ...]) -> None:
        self._branch, self._i, self.N, self.shape = branch, i, n, shape

    @property
    def i(self) -> int:
        self.read_i = True
        return self._i

    @property
    def coins(self) -> BranchingCoins:
        return BranchingCoins(self._branch)

    @property
    def shared(self) -> NoReturn:
        self._branch.refuse("step.shared, whose coins tie the steps together")
