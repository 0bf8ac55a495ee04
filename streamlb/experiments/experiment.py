"""The path that every experiment takes: from cells, through searches, to a saved result."""

import dataclasses
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..model._leaks.reach import fingerprint
from ..model.errors import InputError
from ..model.witness import Refuted
from ..problems.dataset import Dataset
from ..problems.testing import Test
from ..results import OWN_FLOOR, Description, shares_of
from . import frames
from .design.cases import Absent, Case, Setup
from .design.grid import Cell, text_of
from .design.preparation import cases_of
from .design.seeds import digest
from .inference.bounds import setting_of
from .inference.search import Row, Search, Stage
from .options import Options
from .results import Rates, Sweep, Thresholds
from .running.cost import PILOT_SECONDS, Cost, estimate_cost
from .running.executors import open_pool
from .running.progress import Progress, reporter
from .running.scheduler import Scheduler
from .running.trial import Recipe
from .storage.saved import Used
from .storage.store import ReadOnlyStoreError, Store


def described(instances: Sequence[Any]) -> list[Description]:
    """A description of each class among the objects, with * for each parameter that varies."""
    descriptions = []
    for kind in dict.fromkeys(map(type, instances)):
        names = [field.name for field in dataclasses.fields(kind) if field.repr and field.name != "seed"]
        texts = {name: {text_of(getattr(each, name)) for each in instances if type(each) is kind} for name in names}
        parameters = {name: found.pop() if len(found) == 1 else "*" for name, found in texts.items()}
        descriptions.append(Description(kind.__name__, parameters))
    return descriptions


def judged(recipe: Recipe) -> Recipe:
    """The recipe, checked to have trials that succeed or fail."""
    problem = recipe.problem(0, 0)
    if isinstance(problem, Dataset) and problem.tolerance is None:
        raise InputError("this data set has no tolerance to search to; give it tolerance=, or sweep its loss")
    return recipe


@dataclasses.dataclass
class Experiment(ABC):
    """Sets up cells, runs the searches that a subclass asks for, and saves the result.

    Attributes:
        cases: the cells that are ready to run.
        rows: what the table will show, were the experiment to end now.
    """

    recipe: Recipe
    options: Options

    lenient = False
    """Whether a cell that its algorithm refuses is skipped, as it always is among algorithms or tuned values."""
    axis = "d"
    """The size along which a dry run extrapolates."""

    @abstractmethod
    def _plan(self, cells: Sequence[Case | Absent]) -> None:
        """Start afresh, with the first `rows`."""

    @abstractmethod
    def _stages(self) -> Iterator[Stage]:
        """What to run. The iteration is abandoned if time runs out."""

    def _conclude(self, result: Sweep) -> Sweep:
        """Make a study, a frontier or the like of the rows' tables."""
        return result

    def _with_defaults(self, level: float) -> Options:
        return self.options.for_rates(level) if self.cases[0].fixed_n else self.options.for_thresholds(level)

    def run(self) -> Any:
        """The result, or a `Cost` for a dry run."""
        began = time.monotonic()
        for _ in self.recipe.cells:  # each cell's compiled code can be refuted once, after which it runs in Python
            with suppress(Refuted):
                return self._attempt(began)
        return self._attempt(began)

    def _attempt(self, began: float) -> Sweep | Cost:
        options = self.options
        budget = math.inf if options.seconds is None or options.dry_run else options.seconds
        lenient = self.lenient or bool(options.tune) or None not in self.recipe.algorithm_factories
        # Half of the time is kept for trials, so that a rerun gains.
        cells = cases_of(Setup(self.recipe, options, lenient), deadline=began + budget / 2)
        self.cases = [cell for cell in cells if isinstance(cell, Case)]
        self.options = options = self._with_defaults(Test.default_level if self.cases[0].is_test else 0.5)
        self.cases[0].own_floors(self.cases[0].least)  # so that a faulty one is refused before any trial
        self.rows: list[Row] = []
        self._plan(cells)
        with self._store() as store:
            with open_pool(options.executor, self.recipe) as pool, reporter(options.progress, options.label) as tell:

                def report(*counts: Any) -> None:
                    tell(Progress(sum(row.stop != "time" for row in self.rows), len(self.rows), *counts))

                scheduler = Scheduler(pool, store, report, options.dry_run)
                pilot = min(PILOT_SECONDS, options.seconds or math.inf)
                scheduler.run(self._stages(), pilot if options.dry_run else began + budget - time.monotonic())
                workers = pool.workers() if options.dry_run else 0
            if options.dry_run:
                foreseen = scheduler.searches | {row: None for row in self.rows if isinstance(row, Search)}
                return estimate_cost(
                    sorted(foreseen, key=lambda search: search.case.index), options, self.axis, workers
                )
            result, used = self._tabulate(store, scheduler)
            result = dataclasses.replace(self._conclude(result), seconds=time.monotonic() - began)
            if options.store is not None and all(cell.stop != "time" for cell in cells if isinstance(cell, Absent)):
                with suppress(ReadOnlyStoreError):  # any new trial would have raised already, so nothing is lost
                    store.save(self._key(result), result, used)
            return result

    def _store(self) -> Store | nullcontext[Store]:
        store = self.options.store
        if isinstance(store, Store):
            return nullcontext(store)
        absent = self.options.dry_run and store is not None and not Path(store).expanduser().exists()
        return Store(None if absent else store)

    def _key(self, result: Sweep) -> str:
        cells = sorted(digest(case.point(case.least).key, case.cell.labels) for case in self.cases)
        factories = self.recipe.algorithm_factories.values()
        later = [
            fingerprint(each.source) for each in factories if each.names("N")
        ]  # a first point does not show it all
        return digest(result.kind, result.label, result.method, result.tuned, cells, later)

    def _method(self) -> dict[str, Any]:
        cases, searching = self.cases, not self.cases[0].fixed_n
        reach = {"max_n": self.options.max_n or max(case.most for case in cases)} if searching else {}
        trials: dict[str, Any] = {"paired": True, "judged": any(case.judged for case in cases)}
        if sets := {(id(each.rows), each.shuffle): each for case in cases if isinstance(each := case.problem, Dataset)}:
            trials["orders"] = sorted({data.order for data in sets.values()})
            trials["hidden_order"] = any(data.hides_an_order() for data in sets.values())
        return self.options.method(searching) | reach | trials | ({"test": True} if cases[0].is_test else {})

    def _tabulate(self, store: Store, scheduler: Scheduler) -> tuple[Sweep, list[Used]]:
        options, rows, cases, method = self.options, self.rows, self.cases, self._method()
        searching, resources = not cases[0].fixed_n, cases[0].accounting.resources
        searches = {at: row for at, row in enumerate(rows) if isinstance(row, Search)}
        points = [(at, search, n) for at, search in searches.items() for n in sorted(search.trials)]
        used = [Used(search.case.point(n).key, search.count(n)) for _, search, n in points]
        labels = frames.labels_frame(rows)
        frame = frames.points_frame(points, labels, resources)
        trials = frames.trials_frame(frame, [search.trials[n] for _, search, n in points])
        curves = frames.curves_frame(frame, trials, options.confidence, shares_of(method))
        floors = [name + OWN_FLOOR for name in options.floor]
        heights = [search.case.own_floors(n) for _, search, n in points]
        curves = curves.assign(**{name: np.array([height[name] for height in heights]) for name in floors})
        if searching:
            table = frames.thresholds_table(rows, labels, resources, floors)
        else:
            table = frames.rates_table(rows, labels, curves, resources)
        columns = dict(zip(rows[0].cell.labels, map(str, labels), strict=True))

        def values(name: str, cells: Sequence[Cell]) -> list[Any]:
            return list(dict.fromkeys(cell.labels[name] for cell in cells))

        algorithms = [row.case.algorithm(n) for row in searches.values() for n in row.trials or [row.case.least]]
        sweep = (Thresholds if searching else Rates)(
            model=cases[0].accounting.model,
            label=options.label,
            call=options.call,
            grid={
                columns[name]: values(name, [row.cell for row in rows]) for name in columns if name not in options.tune
            },
            tuned={columns[name]: values(name, self.recipe.cells) for name in options.tune},
            problems=described([case.problem for case in cases]),
            algorithms=described(algorithms or [case.algorithm(case.least) for case in cases]),
            table=frames.with_states(table, rows),
            notes=list(table["note"]),
            curves=curves,
            trials=trials,
            choosing=sum(search.spent for search in scheduler.searches) - len(trials),
            settings=[setting_of(row.case.problem) if isinstance(row, Search) else None for row in rows],
            method=method,
            environments=store.environments(used),
            computed=scheduler.computed,
            seconds=0.0,
        )
        return sweep, used
