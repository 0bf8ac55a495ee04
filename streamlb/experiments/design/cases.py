"""A cell made ready to run: the N that it accepts, its resources, and the identity of its trials."""

import bisect
import copy
import dataclasses
import inspect
import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from ...model._leaks.reach import Reach
from ...model.algorithm import MemoryBoundedAlgorithm
from ...model.context import warn
from ...model.errors import InputError, MemoryBudgetError, StreamlbWarning
from ...model.method import Method, TrialSettings
from ...model.parameters import Parameters
from ...model.state.formats import Format
from ...model.state.layout import Layout
from ...model.validate import one_of, whole
from ...model.version import __version__
from ...model.witness import any_refuted
from ...problems.dataset import Dataset
from ...problems.prequential import Prequential
from ...problems.testing import Test
from ...results import OWN_FLOOR, Note
from ..columns import column_for
from ..options import MAX_N, MAX_SUMMED_N, Options
from ..running.trial import Formats, Recipe, Task, measurable, samples_of
from .grid import Cell, Factory, Label, text_of
from .seeds import digest, parameters_of

T = TypeVar("T")

_PROCEDURE = 5
"""Raise this when `Recipe.run` or `Task.seed` changes what a trial yields, so that old trials are not reused."""

SMALL_N_HINT = "if so few samples are the cause, raise min_n"

REFUSALS = (InputError, MemoryBudgetError)
"""How an algorithm says that it cannot take a cell."""


class Point(NamedTuple):
    """A cell at one N. Its trials are numbered from 0, and `key` identifies all that decides their outcomes."""

    key: str
    problem: str
    algorithm: str
    grid: dict[str, Label]
    resources: dict[str, int]
    matrix_free: bool
    summed: bool = False


class Absent(NamedTuple):
    """A cell that has no trials, because it was "skipped" or for lack of "time"."""

    cell: Cell
    stop: str
    note: Note


class Setup:
    """What the cells of an experiment share as they are set up, so that work on like cells is done once.

    Attributes:
        lenient: whether a cell that its algorithm refuses is skipped, and a search ends where the state would pass
            `memory`. Otherwise both raise.
    """

    def __init__(self, recipe: Recipe, options: Options, lenient: bool) -> None:
        self.recipe, self.options, self.lenient = recipe, options, lenient
        self._done: dict[Hashable, Any] = {}

    def once(self, name: Hashable, work: Callable[[], T]) -> T:
        """The result of the first work that was given this name."""
        if name not in self._done:
            self._done[name] = work()
        return self._done[name]

    def fingerprint(self, name: Hashable, *objects: Any) -> str:
        """The digest of the code and data that go by this name. With no store, the name alone tells them apart."""
        return repr(name) if self.options.store is None else self.once(name, lambda: self._identify(Reach(*objects)))

    def _identify(self, reach: Reach) -> str:
        if reach.unknown:
            consequence = "stored trials cannot be matched with this experiment, so its trials run afresh every time."
            self.once("warning", lambda: warn(StreamlbWarning(" ".join([consequence, *reach.unknown]))))
        return reach.digest


class Case:
    """One cell of an experiment.

    Attributes:
        supply: the number of rows, if the problem is a data set.
        judged: whether a trial can succeed. If not, there is no threshold, and N is all the rows by default.
        least: the least N that it may run at; `most` likewise.
        barrier: what keeps N from going past `most`, unless that is the option `max_n`.
        points: those that it has been asked for, by their N.
    """

    _formats: Formats = ()

    def __init__(self, setup: Setup, index: int, problem: Any) -> None:
        recipe, options = setup.recipe, setup.options
        self._setup, self.recipe, self.index, self.cell = setup, recipe, index, recipe.cells[index]
        self.problem, self._factory = problem, recipe.algorithm_factories[self.cell.algorithm]
        self.problem_labels = recipe.problem_factory.given(self.cell)
        self.is_test = isinstance(problem, Test)
        self.supply = problem.shape[0] if isinstance(problem, Dataset) else None
        self.judged = self.supply is None or problem.tolerance is not None
        given_n = self.cell.values.get("N")
        self._first = recipe.algorithm(index, given_n or (options.min_n if self.judged else problem.shape[0]))
        self.accounting = self._first._accounting
        self.fixed_n: int | None = given_n or (None if self.judged else self._all_rows())
        first_n = self.fixed_n or options.min_n
        predict = isinstance(problem, Prequential)
        self.settings = TrialSettings(self._memory(), bool(recipe.scores), self._engine(options), predict)
        self.summed = self.settings.engine == "summed"
        self._choose_stream(options, first_n)
        self.least = self.accepted(first_n)
        if predict:
            self._first._check_predicts(self.shape, self.least)
        if self.fixed_n not in (None, self.least):
            raise InputError(
                f"N={first_n} is not a multiple of the protocol's {self._first._n_divisor} machines; try N={self.least}"
            )
        self.most, self.barrier = self.least, ""
        if not self.fixed_n:
            self._limit_by_options(options)
        if self.summed or (setup.lenient and self.settings.memory is not None):
            self._limit_by_refusals()
        self._seed = digest(options.seed, parameters_of(problem) if self.supply is None else self.supply)
        self._identify()

    def hypotheses(self) -> list[Any]:
        """One problem for each law that the cell's samples may have."""
        return [self.recipe.problem(self.index, seed) for seed in range(1 + self.is_test)]

    def _sample_shape(self, n: int, matrix_free: bool) -> tuple[int, ...]:
        shapes = [measurable(samples_of(each, n, matrix_free)).sample_shape for each in self.hypotheses()]
        if shapes[0] != shapes[-1]:
            raise InputError(
                f"the samples of null have shape {shapes[0]} and those of planted {shapes[-1]}, which alone would "
                "tell them apart; give the test two problems whose samples have one shape"
            )
        return shapes[0]

    def _all_rows(self) -> int:
        """The greatest N that a data set can supply to this algorithm or protocol."""
        rows = self.supply or 0
        return rows - rows % (self.algorithm(rows)._n_divisor or 1) or rows

    def _memory(self) -> int | None:
        memory = self.cell.values.get("memory")
        if "s" in self.accounting.resources:
            return None if memory is None else whole("memory", memory, 0)
        if "memory" in self.cell.values and not self._factory.names("memory"):
            raise InputError("memory caps an algorithm's state, and a protocol has none; leave it out of the grid")
        return None

    def _engine(self, options: Options) -> str:
        engine, values = options.engine, self.cell.values
        engine = Factory("engine", engine, values)(values) if callable(engine) else engine
        one_of("engine", engine, ("auto", "numba", "python", "summed"))
        if engine != "auto" and "s" not in self.accounting.resources:
            raise InputError(f"engine={engine!r} is for algorithms, and a protocol has none; leave it out")
        return str(engine)

    def _choose_stream(self, options: Options, n: int) -> None:
        free = self.problem.has_matrix_free and self._first._has_probe and options.matrix_free is not False
        self.shape = self._setup.once(("shape", self.problem_labels, n, free), lambda: self._sample_shape(n, free))
        self.matrix_free = free and self._first._reads_matrix_free(self.shape, n)
        if self.summed and not (self._first.can_sum and self.matrix_free):
            raise InputError(
                "engine='summed' needs an algorithm that only adds up its probe's answers, and a matrix-free stream, "
                "which only the built-in tensor problems have; leave it out, or else matrix_free=False"
            )
        if options.matrix_free and not self.matrix_free:
            raise InputError(
                "matrix_free=True needs a problem with a matrix-free stream and an algorithm with a probe; leave it out"
            )

    def _limit_by_options(self, options: Options) -> None:
        default = MAX_SUMMED_N if self.summed else self.supply or MAX_N
        self.most = whole("max_n", options.max_n or default, options.min_n)
        if self.supply and self.most >= self.supply:
            self.most, self.barrier = self._all_rows(), "the data set has no more rows"

    def _limit_by_refusals(self) -> None:
        """End the range where memory, or the bound on a summed pass's rounding, would be passed."""

        def refusal(n: int) -> str:
            try:
                self.algorithm(n)._check_trial(self.shape, n, self.settings)
            except REFUSALS as error:
                return str(error)
            return ""

        self.algorithm(self.least)._check_trial(self.shape, self.least, self.settings)
        if refusal(self.most):
            refused = bisect.bisect_left(range(self.most), True, self.least, key=lambda n: bool(refusal(n)))
            self.most, self.barrier = refused - 1, f"beyond that, {refusal(refused)}"

    def _identify(self) -> None:
        """Note all that decides a trial's outcome, besides the algorithm, the seed and N."""
        compiled_for = self.shape, self.least, self.settings.predict
        self.refuted = self._first._refutation(*compiled_for) if self._setup.once("refuted", any_refuted) else None
        # One problem cannot show what a function does with other seeds, so such a function's own code counts too.
        factory = self.recipe.problem_factory
        is_function = not (isinstance(factory.source, Parameters) or inspect.isclass(factory.source))
        code = factory.source if is_function and factory.names("seed") else None
        problem = self._setup.fingerprint(("problem", self.problem_labels), self.problem, code)
        scores = self._setup.fingerprint("scores", sorted(self.recipe.scores.items()))
        running = self.matrix_free, self.settings, self.refuted is not None
        self._identity = (
            _PROCEDURE,
            __version__,
            problem,
            scores,
            self.recipe.overlap,
            running,
            *map(repr, self._formats),
        )
        self.points: dict[int, Point] = {}
        self.point(self.least)

    def for_choosing(self) -> "Case":
        """This case with other trials, so that the figure of a cell that they choose is not flattered by their luck."""
        twin = copy.copy(self)
        twin._seed, twin.points = digest(self._seed, "choosing"), {}
        return twin

    def reformatted(self, formats: Mapping[str, Format], labels: Mapping[str, Label]) -> "Case":
        """This case at its one N, with other formats for its algorithm's fields, and with labels that say so."""
        twin = copy.copy(self)
        twin._formats, twin.cell = tuple(formats.items()), self.cell._replace(labels={**self.cell.labels, **labels})
        twin._first = self.recipe.algorithm(self.index, self.least, twin._formats)
        twin._identify()
        return twin

    def algorithm(self, n: int) -> Method:
        """The algorithm or protocol for N = n."""
        return self.recipe.algorithm(self.index, n, self._formats) if self._factory.names("N") else self._first

    def accepted(self, n: int) -> int:
        """The least N from n up that the algorithm accepts: for a protocol, a multiple of its machines."""
        if self._first._n_divisor is None:
            return n
        asked = n
        for _ in range(200):
            m = self.algorithm(n)._n_divisor or 1
            multiple = -(-n // m) * m
            if multiple == n or self.algorithm(multiple)._n_divisor == m:
                return multiple
            n += bisect.bisect_left(range(n, multiple), True, key=lambda k, m=m: self.algorithm(k)._n_divisor != m)  # type: ignore[misc]
        raise InputError(f"found no N near {asked:,} that is a multiple of the protocol's machines; make them divide N")

    def resources(self, n: int) -> dict[str, int]:
        """What a run on N = n samples is charged, without running it."""
        return self.algorithm(n)._count_resources(self.shape, n)

    def words(self, n: int) -> int | None:
        """The number of entries in the state at N = n, if there is a state."""
        return self.algorithm(n)._count_words(self.shape, n)

    def states(self, n: int) -> int | None:
        """The number of states at N = n, if the layout counts them with `States`."""
        algorithm = self.algorithm(n)
        return Layout(algorithm.layout(self.shape, n)).states if isinstance(algorithm, MemoryBoundedAlgorithm) else None

    def own_floors(self, n: int) -> dict[str, float]:
        """The user's floors on the product at N = n, by their columns."""
        floors = {}
        for name, floor in self._setup.options.floor.items():
            values = {field.name: getattr(self.problem, field.name) for field in dataclasses.fields(self.problem)}
            values |= self.cell.values | self.resources(n)
            height = None
            with suppress(ArithmeticError):  # a search begins at N = 1, where a formula may divide by ln N
                height = Factory("floor", floor, values)(values)
            floors[name + OWN_FLOOR] = math.nan if height is None else float(height)
        return floors

    def _salt(self, n: int) -> str:
        """What the seeds of the trials at N = n are made from. A search takes those at each N to be independent."""
        return self._seed if self.fixed_n else f"{self._seed}/{n}"

    def point(self, n: int) -> Point:
        """This cell at N = n."""
        if n not in self.points:
            algorithm = self.algorithm(n)
            name = "algorithm", self.cell.algorithm, self._factory.given(self.cell.at(n))
            self.points[n] = Point(
                key=digest(self._identity, self._setup.fingerprint(name, algorithm), self._salt(n), n),
                problem=text_of(self.problem).replace("(seed=0, ", "(", 1).replace("(seed=0)", "()", 1),
                algorithm=text_of(algorithm),
                grid={column_for(name): label for name, label in self.cell.labels.items() if name != "N"},
                resources=self.resources(n),
                matrix_free=self.matrix_free,
                summed=self.summed,
            )
        return self.points[n]

    def task(self, n: int, numbers: tuple[int, ...], failures: tuple[type[Exception], ...] = ()) -> Task:
        """The order for some trials at N = n."""
        running = self.is_test, self.matrix_free, self.settings, self.refuted, self._formats, failures
        return Task(self.index, n, numbers, self._salt(n), *running)
