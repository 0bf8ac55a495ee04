"""`shrink`, the search for the smallest formats with which an algorithm still succeeds."""

import bisect
import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..model import context
from ..model.algorithm import MemoryBoundedAlgorithm
from ..model.errors import InputError, StateOverflowError
from ..model.state.formats import BlockFloat, Fixed, Float, Format, RealFormat
from ..model.state.layout import Layout
from ..model.validate import whole
from ..problems.dataset import Dataset
from ..results import OVERFLOWED, Note
from .design.calls import options_of_call
from .design.cases import Absent, Case
from .design.preparation import recipe_of
from .experiment import Experiment, described, judged
from .inference import widths
from .inference.curve import binomial_interval, verdict
from .inference.search import RateSearch, Stage, Stages
from .memory import regrouped
from .options import Options, OptionValues
from .results import Shrunk, Sweep
from .running.trial import samples_of

Formats = dict[str, Format]

_KINDS: tuple[type[RealFormat], ...] = (Fixed, Float, BlockFloat)
_TRIALS = 200
_WATCHED_TRIALS, _LOOKS = 4, 500
_HEADROOM = 1.15
_WIDENINGS = 8
_BREAKDOWNS = (ArithmeticError, LookupError, ValueError)
"""What coarse numbers may cause, such as a singular matrix. Wide formats raised none of them, so they fail a trial."""


def size(formats: Mapping[str, Format]) -> int:
    """The bits of a state."""
    return Layout(formats).s


class _Shrinking(Experiment):
    """Narrows the formats of one cell's algorithm.

    Each mixture of kinds and roundings is compiled anew, where widths and limits are not. So kinds are compared with
    all the fields in one kind, and only the best mixture is compiled.

    Attributes:
        declared: the algorithm's own formats.
        found: the formats that fresh trials confirmed, once the search has ended.
        answer: the row of those trials, or else that of the wide formats.
        fewer: for each field that can lose a bit, the best such format, and the row of its fresh trials.
    """

    def _with_defaults(self, level: float) -> Options:
        return self.options.for_search(_TRIALS, level)

    def _plan(self, cells: Sequence[Case | Absent]) -> None:
        case, self._limit, level = self.cases[0], self.options.trials or 0, self.options.level or 0.5
        self.declared: Formats = case.algorithm(case.least).describe(case.shape, case.least).formats  # type: ignore[attr-defined]
        if case.summed:
            raise InputError(
                "engine='summed' does not round after each sample, so it cannot judge formats; leave it out"
            )
        if not self.declared:
            raise InputError("the algorithm's layout has no fields, so there is nothing to shrink")
        self._wide = {name: widths.wide(own) for name, own in self.declared.items()}
        self._reals = [name for name, own in self.declared.items() if isinstance(own, RealFormat) and own.size]

        def too_many(failures: int) -> bool:
            return bool(binomial_interval(self._limit - failures, self._limit, self.options.confidence)[0] < level)

        self._allowed = bisect.bisect_left(range(self._limit), True, key=too_many) - 1
        if self._allowed < 0:
            raise InputError(f"trials={self._limit} cannot confirm a rate of {level:g}, even if all succeed; raise it")
        self._few, self._some = -(-self._limit // 12), -(-self._limit // 4)
        self._tolerated = int(self._few * (1 - level))
        self._tried: dict[tuple[str, bool], RateSearch] = {}
        self._held: list[Formats] = []
        self.found: Formats | None = None
        self.fewer: dict[str, tuple[Format, RateSearch]] = {}
        self.answer = self._row(self._wide)

    def _row(self, formats: Formats, fresh: bool = False) -> RateSearch:
        if (key := (repr(formats), fresh)) not in self._tried:
            case = self.cases[0] if fresh else self.cases[0].for_choosing()
            case = case.reformatted(formats, {"formats": key[0], "fresh": fresh})
            forgiven = (StateOverflowError,) if formats == self._wide else _BREAKDOWNS
            self._tried[key] = RateSearch(case, self.options, forgiven)
            self.rows.append(self._tried[key])
        return self._tried[key]

    def _run(
        self, formats: Formats, count: int, until: Callable[[Any], Any], fresh: bool = False
    ) -> Stages[RateSearch]:
        """The search of these formats, once it has so many trials or `until` holds of it."""
        search = self._row(formats, fresh)
        yield {search: search.run_until(count, lambda: until(search))}
        return search

    def _holds(self, formats: Formats) -> Stages[bool]:
        """Whether the trials for choosing show the formats to pass the level."""

        def settled(search: RateSearch) -> bool | None:
            if search.failures > self._allowed:
                return False
            needed = 1 - (self._allowed + 0.5) / self._limit
            return verdict(search.spent - search.failures, search.spent, search.level, wanted=needed)

        search = yield from self._run(formats, self._limit, lambda search: settled(search) is not None)
        if holds := settled(search) is not False:
            self._held.append(formats)
        return holds

    def _promises(self, formats: Formats) -> Stages[bool]:
        """Whether a few trials leave hope that the formats pass."""
        search = yield from self._run(formats, self._few, lambda search: search.failures > self._tolerated)
        return search.failures_among(self._few) <= self._tolerated

    def _first_to_fit(self, formats: Formats, name: str, options: Iterable[Format], count: int) -> Stages[Format]:
        """The first of a field's options with which so many trials never overflow, or else its present format."""
        for option in options:
            search = yield from self._run(formats | {name: option}, count, lambda search: search.overflows)
            if not search.overflows and (yield from self._promises(formats | {name: option})):
                return option
        return formats[name]

    def _survey(self) -> dict[str, widths.Extent]:
        """Watch the state in a few of the trials with wide formats."""
        case, n = self.answer.case, self.answer.n
        algorithm: Any = case.algorithm(n)
        extents = dict.fromkeys(self.declared, widths.Extent())

        def look(state: Any) -> None:
            for name, (low, high, clipped) in extents.items():
                values = np.asarray(getattr(state, name))
                extents[name] = widths.Extent(
                    min(low, values.min(initial=0).item()), max(high, values.max(initial=0).item()), clipped
                )

        every = -(-n * case.resources(n)["T"] // _LOOKS)
        for trial in self.answer.trials[n][:_WATCHED_TRIALS]:
            samples = samples_of(case.recipe.problem(case.index, trial.seed), n, case.matrix_free)
            with context.trial(), contextlib.suppress(StateOverflowError), np.errstate(all="ignore"):
                as_in_trials = {"engine": case.settings.engine, "predict": case.settings.predict, "assume": True}
                run = algorithm.run(samples, seed=trial.seed, observe=look, every=every, **as_in_trials)
                extents |= {name: extents[name]._replace(clipped=True) for name in extents if run.saturated.get(name)}
        return extents

    def _narrowed(self, formats: Formats, names: Sequence[str]) -> Stages[Formats]:
        """Bisect each width in turn, for these fields together, down to the least that is promising."""
        for width, least in widths.NARROWEST.items():
            group = [name for name in names if width in widths.widths_of(formats[name])]
            low, high = least - 1, widths.widths_of(formats[group[0]])[width] if group else least
            while high - low > 1:
                middle = (2 * low + high + 1) // 3  # a failure takes fewer trials to see than a pass
                trying = formats | {name: widths.changed(formats[name], **{width: middle - high}) for name in group}
                if (yield from self._promises(trying)):
                    formats, high = trying, middle
                else:
                    low = middle
        return formats

    def _starts(self, base: Formats, extents: Mapping[str, widths.Extent]) -> Stages[list[Formats]]:
        """The best format that each field has on its own; and for each kind and rounding, the least single width."""
        mixed, uniform, limits = dict(base), [], {}
        arrays = any(base[name].size > 1 for name in self._reals)
        for kind, rounding in ((kind, way) for kind in _KINDS[: 2 + arrays] for way in ("nearest", "stochastic")):
            roomy = base | {name: widths.roomy(base[name], extents[name], kind, rounding) for name in self._reals}  # type: ignore[arg-type]
            if not (yield from self._promises(roomy)):
                continue
            for name in (name for name in self._reals if kind is Fixed and name not in limits):
                options = (widths.limited(roomy[name], factor * extents[name].peak) for factor in widths.LIMITS)
                limits[name] = _HEADROOM * (yield from self._first_to_fit(roomy, name, options, self._few)).bounds[1]
            tight = roomy | {name: widths.limited(roomy[name], limit) for name, limit in limits.items()}
            uniform.append(even := (yield from self._narrowed(tight, self._reals)))
            for name in self._reals:
                alone = yield from self._narrowed(roomy | {name: even[name]}, [name])
                mixed[name] = min(mixed[name], alone[name], key=lambda option: option.total_bits)
        # A few trials may have been unlucky, so the single widths begin a bit lower.
        lower = ({name: widths.changed(own, bits=-1, mantissa=-1) for name, own in even.items()} for even in uniform)
        return [mixed, *sorted(lower, key=size)]

    def _wider(self, formats: Formats) -> Formats:
        """With a bit more in each real field, which goes to its range if most failures were overflows."""
        search = self._tried.get((repr(formats), False))
        for_range = bool(search and 2 * search.overflows > search.failures)
        return {name: widths.one_bit_more(own, for_range) for name, own in formats.items()}

    def _descend(self, formats: Formats) -> Stages[None]:
        """Take bits from the fields for as long as all hold together: the largest first, and equal ones by turns."""
        turns = list(self._reals)
        while turns:
            turns.remove(name := max(turns, key=lambda name: formats[name].size))
            for option in widths.one_bit_fewer(formats[name]):
                if (yield from self._holds(formats | {name: option})):
                    formats = formats | {name: option}
                    turns.append(name)
                    break

    def _choose(self) -> Stages[None]:
        """Find formats that hold, and are as small as may be."""
        extents, base = self._survey(), dict(self._wide)
        for name, own in self._wide.items():
            base[name] = yield from self._first_to_fit(base, name, widths.integers(own, extents[name]), self._limit)
        yield from self._holds(base)
        for formats in [*(yield from self._starts(base, extents)), self.declared]:
            for _ in range(_WIDENINGS):
                if size(formats) >= min(map(size, self._held)):
                    break
                if (yield from self._holds(formats)):
                    yield from self._descend(formats)
                formats = self._wider(formats)

    def _confirmed(self) -> Stages[Formats | None]:
        """The smallest formats that pass on fresh trials. After a failure, only better ones than it are tried."""
        finalists = sorted(self._held, key=size)
        for _ in range(3):
            finalists.insert(0, self._wider(finalists[0]))
        refuted = 0.0
        for formats in sorted(finalists, key=size):
            merit = self._row(formats).rate if formats in self._held else 1
            if merit > refuted or merit == 1 or formats == self._wide:
                search = yield from self._run(formats, self._limit, lambda s: s.failures > self._allowed, fresh=True)
                if search.failures <= self._allowed:
                    return formats
                refuted = merit if formats in self._held else refuted
        return None

    def _price_a_bit(self, formats: Formats) -> Stages[None]:
        """For each field, measure the best of the ways to give it one bit fewer."""
        for name, own in formats.items():
            rates = {}
            for option in widths.one_bit_fewer(own) if own.size else ():
                yield from self._promises(formats | {name: option})
                rates[option] = self._row(formats | {name: option}).rate
            if rates:
                best = max(rates, key=rates.__getitem__)
                search = yield from self._run(formats | {name: best}, self._some, lambda search: False, fresh=True)
                self.fewer[name] = best, search

    def _stages(self) -> Iterator[Stage]:
        holds = yield from self._holds(self._wide)
        wide = yield from self._run(self._wide, self._some, lambda search: False)
        if holds:
            self._tolerated = max(self._tolerated, wide.failures_among(self._few))
            yield from self._choose()
            if formats := (yield from self._confirmed()):
                yield from self._price_a_bit(formats)
                self.found, self.answer = formats, self._row(formats, fresh=True)
            else:
                self.answer = self._row(self._wide, fresh=True)

    def _conclude(self, result: Sweep) -> Shrunk:
        found, declared, fewer, case = self.found, self.declared, self.fewer if self.found else {}, self.answer.case
        fields = pd.DataFrame(
            {
                "field": list(declared),
                "format": [repr(found[name]) if found else "" for name in declared],
                "entries": [own.size for own in declared.values()],
                "bits": [found[name].total_bits if found else math.nan for name in declared],
                "declared_bits": [own.total_bits for own in declared.values()],
                "one_bit_fewer": [repr(fewer[name][0]) if name in fewer else "" for name in declared],
            }
        )
        behind = [self.rows.index(fewer[name][1]) if name in fewer else -1 for name in declared]
        outcomes = result.table.loc[:, "trials":].reindex(behind).reset_index(drop=True)
        table = fields.join(outcomes.assign(stop="trials" if result.complete else "time"))
        answer = result.table.loc[self.rows.index(self.answer)]
        summed_up = regrouped(result, table, {at: row for row, at in enumerate(behind)}, [Note()] * len(table))
        summed_up |= {"grid": {"N": [case.least]}, "algorithms": described([self.cases[0].algorithm(case.least)])}
        summed_up |= {name: float(answer.get(name, 0.0)) for name in ("rate", "rate_low", "rate_high", OVERFLOWED)}
        algorithm = case.algorithm(case.least) if found else None
        return Shrunk(**summed_up, formats=found, confirming=self.answer.spent, reformatted=algorithm)


def shrink(problem: Any, algorithm: Any, *, n: int | None = None, **options: Unpack[OptionValues]) -> Shrunk:
    """Find the smallest formats for an algorithm's fields with which it still succeeds, and confirm them afresh.

    Args:
        problem: a planted problem, or a `Dataset` with a tolerance.
        algorithm: any algorithm. None of its widths need be a parameter.
        n: the number of samples; by default, all the rows of a data set.
        options: see `Options`. `level` is the success rate to keep, and `trials` how many fresh trials confirm it:
            by default 200 at a level of 1/2, and 560 at 0.9.
    """
    checked = options_of_call(options, "shrink", problem, algorithm, n=n)
    checked.refuse("shrink", "dry_run", "precision", "tune", "errors")
    if n is None and not isinstance(problem, Dataset):
        raise InputError("shrink needs the number of samples, unless the problem is a data set; give n=")
    n = problem.shape[0] if n is None else whole("n", n)
    recipe = judged(recipe_of(problem, algorithm, {"N": n}, checked))
    if isinstance(algorithm, Mapping) or not isinstance(recipe.algorithm(0, n), MemoryBoundedAlgorithm):
        raise InputError("shrink narrows the fields of one algorithm; give one, and use least for a protocol's widths")
    return _Shrinking(recipe, checked).run()
