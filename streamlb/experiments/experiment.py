"""The path that every experiment takes: from cells, through searches, to a saved result."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from ..model._leaks.reach import fingerprint
from ..model.witness import Refuted
from ..problems.dataset import Dataset
from ..results import Description, shares_of
from . import frames as tables
from .design.cases import Absent, Case
from .design.grid import Cell, text_of
from .design.preparation import cases_of
from .design.seeds import digest
from .errors import ReadOnlyStoreError
from .inference.bounds import setting_of
from .options import Options
from .results import Rates, Sweep, Thresholds
from .running.cost import PILOT_SECONDS, PILOT_TRIALS, Cost, estimate_cost
from .running.executors import open_pool
from .running.progress import reporter
from .running.scheduler import Scheduler
from .running.trial import Recipe
from .storage.store import Store
from .strategies import Measured, Strategy

S = TypeVar("S", bound=Strategy)


def described(instances: Sequence[Any]) -> list[Description]:
    """A description of each class among the objects, with * for each parameter that varies."""
    kinds: dict[type, list[Any]] = {}
    for instance in instances:
        kinds.setdefault(type(instance), []).append(instance)

    def value(group: list[Any], name: str) -> str:
        texts = {text_of(getattr(instance, name)) for instance in group}
        return texts.pop() if len(texts) == 1 else "*"

    def described(kind: type, group: list[Any]) -> Description:
        names = [field.name for field in dataclasses.fields(kind) if field.repr and field.name != "seed"]
        return Description(kind.__name__, {name: value(group, name) for name in names})

    return [described(kind, group) for kind, group in kinds.items()]


def _open_store(stack: ExitStack, options: Options) -> Store:
    if isinstance(options.store, Store):
        return options.store
    absent = options.dry_run and options.store is not None and not Path(options.store).expanduser().exists()
    return stack.enter_context(Store(None if absent else options.store))


def _method(cases: Sequence[Case], options: Options) -> dict[str, Any]:
    searching = not cases[0].fixed_n
    reach = {"max_n": options.max_n or max(case.most for case in cases)} if searching else {}
    trials: dict[str, Any] = {"paired": True, "judged": any(case.judged for case in cases)}
    if sets := {(id(each.rows), each.shuffle): each for case in cases if isinstance(each := case.problem, Dataset)}:
        trials["orders"] = sorted({data.order for data in sets.values()})
        trials["hidden_order"] = any(data.hides_an_order() for data in sets.values())
    return options.method(searching) | reach | trials | ({"test": True} if cases[0].recipe.is_test(0) else {})


def _assemble(strategy: Strategy, cases: Sequence[Case], store: Store) -> tuple[Sweep, list[tables.Used]]:
    options, rows, measured = strategy.options, strategy.rows, strategy.measured
    searching, accounting = not cases[0].fixed_n, cases[0].accounting
    points = [(at, n) for at, row in measured.items() for n in sorted(row.search.trials)]
    used = [tables.Used(measured[at].case.point(n).key, measured[at].search.count(n)) for at, n in points]
    labels = tables.labels_frame(rows)
    frame = tables.points_frame(measured, labels, points, accounting.resources)
    trials = tables.trials_frame(frame, [measured[at].search.trials[n] for at, n in points])
    curves = tables.curves_frame(frame, trials, options.confidence, shares_of(method := _method(cases, options)))
    curves = tables.with_own_floors(curves, measured, options.floor)
    if searching:
        table = tables.thresholds_table(rows, labels, accounting.resources, options.floor)
    else:
        table = tables.rates_table(rows, labels, curves, accounting.resources)
    columns = dict(zip(rows[0].cell.labels, map(str, labels), strict=True))

    def values(name: str, cells: Sequence[Cell]) -> list[Any]:
        return list(dict.fromkeys(cell.labels[name] for cell in cells))

    algorithms = [row.case.algorithm(n) for row in measured.values() for n in row.search.trials or [row.case.least]]
    sweep = (Thresholds if searching else Rates)(
        model=accounting.model,
        label=options.label,
        call=options.call,
        grid={columns[name]: values(name, [row.cell for row in rows]) for name in columns if name not in options.tune},
        tuned={columns[name]: values(name, cases[0].recipe.cells) for name in options.tune},
        problems=described([case.problem for case in cases]),
        algorithms=described(algorithms or [case.algorithm(case.least) for case in cases]),
        table=tables.with_states(table, rows).assign(note=[note.worded() for note in table["note"]]),
        notes=list(table["note"]),
        curves=curves,
        trials=trials,
        choosing=strategy.choosing,
        settings=[setting_of(row.case.problem) if isinstance(row, Measured) else None for row in rows],
        method=method,
        environments=store.environments(used),
        computed=sum(search.computed for search in strategy.cases),
        seconds=0.0,
    )
    return sweep, used


def _save(store: Store, result: Sweep, cases: Sequence[Case], used: Sequence[tables.Used]) -> None:
    cells = sorted(digest(case.first_point.key, case.cell.labels) for case in cases)
    factories = cases[0].recipe.algorithm_factories.values()
    later = [fingerprint(each.source) for each in factories if each.names("N")]  # a first point does not show it all
    with suppress(ReadOnlyStoreError):  # any new trial would have raised already, so nothing is lost
        store.save(digest(result.kind, result.label, result.method, result.tuned, cells, later), result, used)


def run_experiment(
    recipe: Recipe,
    options: Options,
    choose: Callable[[Sequence[Case | Absent], Options], S],
    finish: Callable[[Sweep, S], Sweep] = lambda result, strategy: result,
    lenient: bool = False,
) -> Sweep | Cost:
    """Run the searches that a strategy asks for, and save and return the result.

    Args:
        choose: makes the strategy, given the cells.
        finish: makes a study, a frontier or the like of the strategy's table.
        lenient: whether a cell that its algorithm refuses is skipped, as it is among algorithms or tuned values.
    """
    attempt = functools.partial(_attempt, recipe, options, choose, finish, lenient, began=time.monotonic())
    for _ in recipe.cells:  # each cell's compiled code can be refuted once, after which it runs in Python
        with suppress(Refuted):
            return attempt()
    return attempt()


def _attempt(
    recipe: Recipe,
    options: Options,
    choose: Callable[[Sequence[Case | Absent], Options], S],
    finish: Callable[[Sweep, S], Sweep],
    lenient: bool,
    began: float,
) -> Sweep | Cost:
    budget = math.inf if options.seconds is None or options.dry_run else options.seconds
    lenient = lenient or bool(options.tune) or None not in recipe.algorithm_factories
    cells = cases_of(recipe, options, began + budget / 2, lenient)  # the rest is for trials, so that a rerun gains
    cases = [cell for cell in cells if isinstance(cell, Case)]
    options = (options.for_rates if cases[0].fixed_n else options.for_thresholds)(recipe.default_level)
    tables.own_floors(options.floor, cases[0])  # so that a faulty one is refused before any trial
    strategy = choose(cells, options)
    with ExitStack() as stack:
        store = _open_store(stack, options)
        with open_pool(options.executor, recipe) as pool, reporter(options.progress, options.label) as report:
            schedule = functools.partial(Scheduler, strategy, pool=pool, read=store, report=report)
            if options.dry_run:
                pilot = dataclasses.replace(options, seconds=min(PILOT_SECONDS, options.seconds or math.inf))
                allowance = 0 if cases[0].fixed_n else PILOT_TRIALS
                schedule(options=pilot, write=stack.enter_context(Store()), allowance=allowance).run()
            else:
                left = None if options.seconds is None else budget - (time.monotonic() - began)
                schedule(options=dataclasses.replace(options, seconds=left), write=store).run()
            workers = pool.workers() if options.dry_run else 0
        if options.dry_run:
            return estimate_cost(strategy.cases, options, workers)
        result, used = _assemble(strategy, cases, store)
        result = dataclasses.replace(finish(result, strategy), seconds=time.monotonic() - began)
        if options.store is not None and all(cell.stop != "time" for cell in cells if isinstance(cell, Absent)):
            _save(store, result, cases, used)
        return result
