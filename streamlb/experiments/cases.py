"""A cell made ready to run: the N that it accepts, its resources, and the identity of its trials."""

import bisect
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..model.algorithm import MemoryBoundedAlgorithm
from ..model.errors import InputError
from ..model.parameters import Parameters
from ..model.plan import Plan
from ..model.reach import fingerprint
from ..model.validate import whole
from ..model.version import __version__
from .columns import RESERVED
from .grid import Factory, Label, cells_of, text_of
from .options import Options
from .seeds import digest, parameters_of
from .trial import Recipe, Task

_PROCEDURE = 2
"""Raise this when `Recipe.run` or `trial_seed` changes what a trial yields, so that old trials are not reused."""

SMALL_N_HINT = "if so few samples are the cause, raise min_n"


class Point(NamedTuple):
    """A cell at one N. Its trials are numbered from 0, and `key` identifies all that decides their outcomes."""

    key: str
    problem: str
    algorithm: str
    grid: dict[str, Label]
    resources: dict[str, int]
    matrix_free: bool


class Case:
    """One cell of an experiment."""

    def __init__(self, recipe: Recipe, index: int, options: Options, prints: dict[str, str]) -> None:
        self.recipe, self.index, self.cell, self._prints = recipe, index, recipe.cells[index], prints
        self.fixed_n: int | None = self.cell.values.get("N")
        self.problem = recipe.problem(index, 0)
        first_n = self.fixed_n or options.min_n
        self._first = recipe.algorithm(index, first_n)
        self.streaming = isinstance(self._first, MemoryBoundedAlgorithm)
        if not self.streaming and "memory" in self.cell.values and not recipe.algorithm_factory.names("memory"):
            raise InputError("memory caps an algorithm's state, and a protocol has none; leave it out of the grid")
        possible = bool(self.problem.has_matrix_free and getattr(self._first, "has_probe", False))
        if options.matrix_free and not possible:
            raise InputError(
                "matrix_free=True needs a problem with a matrix-free stream and an algorithm with a probe; leave it out"
            )
        self.matrix_free = possible and options.matrix_free is not False
        stream = self.problem.stream(first_n, matrix_free=True) if self.matrix_free else self.problem.stream(first_n)
        self._shape = stream.sample_shape if hasattr(stream, "sample_shape") else stream[:1].shape[1:]
        self._labels = {name: label for name, label in self.cell.labels.items() if name != "N"}
        self._seed = digest(options.seed, parameters_of(self.problem))
        # One problem cannot show what a function does with other seeds, so such a function's own code counts too.
        factory = recipe.problem_factory
        seeded = factory.names("seed") and not (
            isinstance(factory.source, Parameters) or inspect.isclass(factory.source)
        )
        problem = self._print(factory, first_n, lambda: (self.problem, factory.source if seeded else None))
        memory = self.cell.values.get("memory") if self.streaming else None
        cap = None if memory is None else whole("memory", memory, 0)
        self._identity = (_PROCEDURE, __version__, problem, prints["scores"], self.matrix_free, cap)
        self._points: dict[int, Point] = {}
        self._salts: dict[int, str] = {}
        self.least = self.accepted(first_n)
        if self.fixed_n not in (None, self.least):
            raise InputError(
                f"N={first_n} is not a multiple of the protocol's {self._first.machines} machines; try N={self.least}"
            )
        self.first_point = self.point(self.least)

    def _print(self, factory: Factory, n: int, objects: Callable[[], tuple[Any, ...]]) -> str:
        """A fingerprint, taken once for all the cells that give a factory the same values."""
        labels = self.cell.at(n).labels
        name = repr((id(factory), [labels.get(name) for name in factory.takes.values()]))
        if name not in self._prints:
            self._prints[name] = fingerprint(*objects())
        return self._prints[name]

    def algorithm(self, n: int) -> Any:
        """The algorithm or protocol for N = n."""
        return self.recipe.algorithm(self.index, n) if self.recipe.algorithm_factory.names("N") else self._first

    def accepted(self, n: int) -> int:
        """The least N from n up that the algorithm accepts: for a protocol, a multiple of its machines."""
        if self.streaming:
            return n
        asked = n
        for _ in range(200):
            m = self.algorithm(n).machines
            multiple = -(-n // m) * m
            if multiple == n or self.algorithm(multiple).machines == m:
                return multiple
            n += bisect.bisect_left(range(n, multiple), True, key=lambda k, m=m: self.algorithm(k).machines != m)  # type: ignore[misc]
        raise InputError(f"found no N near {asked:,} that is a multiple of the protocol's machines; make them divide N")

    def resources(self, n: int) -> dict[str, int]:
        """What a run on N = n samples is charged, without running it."""
        algorithm = self.algorithm(n)
        if self.streaming:
            plan = Plan.of(algorithm, self._shape, n)
            return {"N": n, "T": plan.passes, "s": plan.layout.s, "product": n * plan.passes * plan.layout.s}
        m = algorithm.machines
        b = int(algorithm.budget(self._shape, n // m))
        return {"N": n, "m": m, "n": n // m, "b": b, "product": m * b}

    def _formats(self, n: int) -> list[Any]:
        return list(self.algorithm(n).describe(self._shape, n).formats.values()) if self.streaming else []

    def words(self, n: int) -> int | None:
        """The number of entries in the state, which is s with the word length factored out."""
        return sum(declared.size for declared in self._formats(n)) if self.streaming else None

    def rounds_without_bias(self) -> bool:
        """Whether stochastic rounding is in use, under which a lost update is made up for by a later one."""
        return any(getattr(declared, "rounding", None) == "stochastic" for declared in self._formats(self.least))

    def salt(self, n: int) -> str:
        """What the seeds of the trials at N = n are made from."""
        at = n if self.recipe.algorithm_factory.names("N") else 0
        if at not in self._salts:
            self._salts[at] = digest(self._seed, parameters_of(self.algorithm(n)))
        return self._salts[at]

    def point(self, n: int) -> Point:
        """This cell at N = n."""
        if n not in self._points:
            algorithm = self.algorithm(n)
            code = self._print(self.recipe.algorithm_factory, n, lambda: (algorithm,))
            key = digest(self._identity, code, self.salt(n), n)
            problem = text_of(self.problem).replace("(seed=0, ", "(", 1).replace("(seed=0)", "()", 1)
            resources = self.resources(n)
            self._points[n] = Point(key, problem, text_of(algorithm), self._labels, resources, self.matrix_free)
        return self._points[n]

    def task(self, n: int, numbers: tuple[int, ...]) -> Task:
        """The order for some trials at N = n."""
        return Task(self.index, n, self.matrix_free, self.salt(n), numbers)


def cases_of(problem: Any, algorithm: Any, grid: Mapping[str, Any], options: Options) -> list[Case]:
    """Check an experiment and build each of its cells, so that a mistake shows before any trial is run."""
    cells = cells_of(grid)
    if "seed" in grid:
        raise InputError(
            "the grid cannot have a seed, since each trial gets its own; use the options seed= and trials="
        )
    for name in (*grid, *options.scores):
        if name in RESERVED or (name in options.scores and name in (*grid, *"NTsmnb")):
            raise InputError(f"{name!r} is the name of a column of the results; call it something else")
    # The algorithm is never offered the seed, from which it could rebuild the truth.
    factories = Factory("problem", problem, [*grid, "seed"]), Factory("algorithm", algorithm, {**grid, "N": 0})
    for name in grid.keys() - {"N", "memory"}:
        if not any(factory.names(name) for factory in factories):
            hint = "the number of samples is N" if name == "n" else "name it in a factory's signature, or leave it out"
            raise InputError(
                f"neither the problem nor the algorithm takes {name!r}, so it would change nothing; {hint}"
            )
    recipe = Recipe(*factories, cells, dict(options.scores))
    prints = {"scores": fingerprint(sorted(recipe.scores.items()))}
    cases = []
    for index, cell in enumerate(cells):
        try:
            cases.append(Case(recipe, index, options, prints))
        except InputError as error:
            if "N" in grid or not factories[1].names("N"):
                raise InputError(f"at {cell}, {error}" if grid else str(error)) from error
            raise InputError(f"at {cell.at(options.min_n)}, {error} ({SMALL_N_HINT})") from error
    if len({case.streaming for case in cases}) > 1:
        raise InputError("the grid mixes algorithms and protocols, whose resources differ; sweep them separately")
    return cases
