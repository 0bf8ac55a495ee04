"""Finding which of several cells is cheapest, without locating the threshold of each.

Cells are compared at equal cost. One that seldom succeeds with the N that the leader's cost would buy it cannot be
cheaper, and a few trials show that, where locating its threshold would take hundreds.
"""

import bisect
import math
from collections.abc import Sequence

from .search import Stages, Steps, whole_of
from .threshold import Threshold, ThresholdSearch

_SCOUTING_PATIENCE = 60
_PATIENCES = (8, 16, 32, 64, 128)
"""The trials that a challenger may have had by the end of each round."""
_MARGIN = 1.1
"""Challengers may spend this much more than the leader seems to need, since its own figure is uncertain."""
_FINALISTS = 3
"""Each round keeps the better half of the challengers that have no verdict, and at least this many."""


class Entrant(ThresholdSearch):
    """A cell's search, which a race may try at N of its own choosing, and may end."""

    _retired: Threshold | None = None

    def cost(self, n: int) -> int:
        """The product at N = n."""
        return self.case.resources(n)["product"]

    def affordable(self, budget: float) -> int:
        """The greatest accepted N that costs no more than the budget, or else 0."""
        rungs, accepted = self.rungs, self.accepted
        dear = next((at for at, n in enumerate(rungs) if self.cost(n) > budget), len(rungs))
        if dear in (0, len(rungs)):
            return rungs[-1] if dear else 0
        between = range(rungs[dear - 1], rungs[dear])
        return accepted(between[bisect.bisect_right(between, budget, key=lambda n: self.cost(accepted(n))) - 1])

    def estimate(self) -> float:
        """The product at the threshold; infinite if none was located."""
        threshold = self.threshold()
        n = threshold.n or threshold.high
        return self.cost(n) if n else math.inf

    @property
    def untried(self) -> list[int]:
        """The rungs that have no trial."""
        return [n for n in self.rungs if n not in self.trials]

    def scout(self, top: int) -> Steps[None]:
        """One trial at each new rung up to `top`, and more for as long as they promise that it passes."""
        for n in (n for n in self.untried if n <= top):
            yield from self._ask({n: 1})
            while self._rate(n) > self.level and self.count(n) < _SCOUTING_PATIENCE * self._effort:
                if self.verdict(n):
                    return
                yield from self._ask({n: self.count(n) + max(1, self.count(n) // 4)})

    def challenge(self, top: int, patience: float) -> Steps[None]:
        """Seek a verdict at N = top, and first at each rung well below it where a trial has succeeded."""
        for n in [*(n for n in self.rungs if n * math.sqrt(2) < top and self.successes[n]), top]:
            if (yield from self._judge(n, patience)):
                return

    def first_pass(self, top: float = math.inf) -> int | None:
        """The least N up to `top` that has been shown to pass."""
        return next((n for n in sorted(self.trials) if n <= top and self.verdict(n)), None)

    def leads(self, n: int) -> bool:
        """Whether the success rate at N = n is above the level by more than one and a half standard errors."""
        return self._rate(n) > self.level + 1.5 * math.sqrt(self.level * (1 - self.level) / self.count(n))

    def retire(self, top: int) -> None:
        """End the search, since another cell is as cheap as this one is at N = top. With 0, it is cheaper still."""
        unsure = any(self.verdict(n) is not False for n in self.trials if n == top or (n < top and self.leads(n)))
        self.stop, self._retired = "close" if unsure else "beaten", Threshold("above", low=top or None)

    def threshold(self) -> Threshold:
        return self._retired or super().threshold()


def _open(entrants: Sequence[Entrant]) -> list[Entrant]:
    return [entrant for entrant in entrants if not entrant.ended]


def _scout(entrants: Sequence[Entrant]) -> Stages[dict[Entrant, int]]:
    """Double a budget until some cells pass within it. Returns them, each with the N at which it passed."""
    budget = 1
    while running := [entrant for entrant in _open(entrants) if entrant.untried]:
        budget = max(2 * budget, min(entrant.cost(entrant.untried[0]) for entrant in running))
        yield {entrant: entrant.scout(entrant.affordable(budget)) for entrant in running}
        if passers := {entrant: n for entrant in _open(running) if (n := entrant.first_pass())}:
            return passers
    return {}


def _judge_at(entrants: Sequence[Entrant], budget: float, patience: int) -> Stages[dict[Entrant, int]]:
    """Try each cell at the N that the budget buys. Returns those that are not dismissed there, the best first."""
    bought = {entrant: n for entrant in entrants if (n := entrant.affordable(budget))}
    yield {entrant: entrant.challenge(n, patience) for entrant, n in bought.items()}
    left = [entrant for entrant in _open(list(bought)) if entrant.verdict(bought[entrant]) is not False]
    return {entrant: bought[entrant] for entrant in sorted(left, key=lambda e: -e.promise(bought[e]))}


def _leader(passers: dict[Entrant, int]) -> Stages[Entrant]:
    """Lower the budget until one of the cells that passed is left, and have its search begin there."""
    while True:
        leader = min(passers, key=lambda entrant: entrant.cost(passers[entrant]) / entrant.promise(passers[entrant]))
        leader.near = passers[leader]
        budget = leader.cost(passers[leader])
        if len(passers) == 1 or not budget:
            return leader
        left = yield from _judge_at(list(passers), budget / math.sqrt(2), _PATIENCES[0])
        if not (passers := {entrant: n for entrant, n in left.items() if entrant.leads(n)}):
            return leader


def _challenge(entrants: Sequence[Entrant], budget: float) -> Stages[dict[Entrant, int]]:
    """The cells that look cheaper than the budget, each with the N that suggests it."""
    running, left = list(entrants), {}
    for patience in _PATIENCES:
        left = yield from _judge_at(running, budget, patience)
        if passers := {
            entrant: n for entrant in _open(running) if (n := entrant.first_pass(entrant.affordable(budget)))
        }:
            return passers
        running = list(left)[: max(_FINALISTS, len(left) // 2)]
    return {entrant: n for entrant, n in left.items() if entrant.leads(n)}


def cheapest(entrants: Sequence[Entrant], prune: bool) -> Stages[Entrant | None]:
    """The cell whose product looks least; None if no threshold is located. Its figure is biased low by the choice.

    Args:
        prune: whether to give up on cells that cannot win. Otherwise every threshold is located.
    """
    passers = (yield from _scout(entrants)) if prune else {}
    budget = math.inf
    while passers:
        leader = yield from _leader(passers)
        if not leader.ended:
            yield whole_of([leader])
        budget = min(budget, _MARGIN * leader.estimate())
        if budget < math.inf:
            passers = yield from _challenge(_open(entrants), budget)
        else:
            passers = {entrant: passers[entrant] for entrant in _open(list(passers))}
    if budget < math.inf:
        for entrant in _open(entrants):
            entrant.retire(entrant.affordable(budget))
    yield whole_of(_open(entrants))
    best = min(entrants, key=Entrant.estimate)
    return best if best.estimate() < math.inf else None
