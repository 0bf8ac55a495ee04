"""Going through every case of a small protocol: the exact law of its transcript."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from bitarray import frozenbitarray

from streamlb.model import InputError, Source, fits_in_memory, serial_blas, whole

from ..protocol import Protocol
from ..referee import Referee, Rules
from .hellinger import Fano, fano, hellinger_information
from .models import FiniteModel


def require_protocol(protocol: Any) -> None:
    """Refuse a class, or anything else that cannot be run."""
    if not isinstance(protocol, Protocol):
        raise InputError(f"got {protocol!r}; give an instance of a protocol, such as SignVote(machines=3)")


def rules_on(protocol: Any, model: Any, n: int, seed: int) -> Rules:
    """The protocol's rules for n samples of a finite model on each machine."""
    require_protocol(protocol)
    if not isinstance(model, FiniteModel):
        raise InputError(f"got a {type(model).__name__}; give a protocols.FiniteModel, or use sampled_information")
    return Rules(protocol, model.shape, whole("n", n), seed)


def require_small(log2_cases: float, limit: int, remedy: str) -> None:
    """Refuse an enumeration of more than `limit` cases."""
    if log2_cases > math.log2(whole("limit", limit)) + 1e-9:
        raise InputError(f"there may be 2^{log2_cases:.1f} cases to enumerate, past limit={limit:,}; {remedy}")


def table(rows: list[tuple[str, str]]) -> str:
    """Labels and values, in two columns."""
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {text}" for label, text in rows)


@dataclass(frozen=True, eq=False, repr=False)
class Information:
    """The outcome of `exact_information`. Risks are probabilities of failure, averaged over the prior."""

    value: float
    """I_hel(V; Y)."""
    transcripts: list[frozenbitarray]
    """Every transcript that some data set gives, in increasing order."""
    likelihood: np.ndarray
    """P_v(y), with a row for each parameter and a column for each transcript."""
    prior: np.ndarray
    blind_risk: float
    """R₀: the risk of the best guess that ignores the board."""
    bayes_risk: float
    """The risk of the best reading of the board."""
    risk: float | None
    """The risk of the protocol's own `estimate`; None if that is not always a parameter and no `success` was given."""

    @property
    def fano(self) -> Fano:
        """What the information says of the Bayes risk."""
        return fano(self.value, self.blind_risk)

    @property
    def centre(self) -> np.ndarray:
        """The law Q at which (4) attains its infimum."""
        squares = (self.prior @ np.sqrt(self.likelihood)) ** 2
        return np.asarray(squares / squares.sum())

    def __repr__(self) -> str:
        bounds = self.fano
        verdict = "false here" if bounds.as_printed > self.bayes_risk + 1e-12 else "not valid in general"
        return table(
            [
                ("Hellinger information", f"{self.value:.10g}  ({len(self.transcripts):,} transcripts)"),
                ("blind risk R0", f"{self.blind_risk:.6f}"),
                ("the protocol's risk", "unknown; give success=" if self.risk is None else f"{self.risk:.6f}"),
                ("Bayes risk", f"{self.bayes_risk:.6f}"),
                ("Fano bound, corrected", f"{bounds.bound:.6f}"),
                ("R0 - sqrt(2 I)", f"{bounds.simple:.6f}"),
                ("R0 - I, as in Fact 2", f"{bounds.as_printed:.6f}  ({verdict})"),
            ]
        )


def _leaves(rules: Rules, shards: np.ndarray) -> Iterator[tuple[Referee, list[np.ndarray]]]:
    """Each full board, with the shards of each machine that are consistent with it.

    By Fact 3, a turn splits only the speaker's set, so the machines' shards are never combined.
    """
    source, n = Source(shards.reshape(-1, *rules.shape)), rules.n
    pending = [(Referee(rules), [np.arange(len(shards))] * rules.m)]
    while pending:
        referee, sets = pending.pop()
        if (turn := referee.next_turn()) is None:
            yield referee, sets
            continue
        groups = defaultdict(list)
        for at in sets[turn.machine].tolist():
            groups[referee.message(turn, source, at * n)].append(at)
        for place, bits in enumerate(sorted(groups, reverse=True), 1):
            branch = referee if place == len(groups) else referee.fork()
            branch.post(turn, bits)
            pending.append((branch, [*sets[: turn.machine], np.array(groups[bits]), *sets[turn.machine + 1 :]]))


def exact_information(
    protocol: Protocol,
    model: FiniteModel,
    n: int = 1,
    *,
    seed: int = 0,
    success: Callable[[Any, Any], Any] | None = None,
    limit: int = 2**20,
) -> Information:
    """The Hellinger information of a protocol's transcript, its risk, and Fano's bound, with no sampling.

    >>> import protocols
    >>> model = protocols.FiniteModel.gaussian([-1.0, 1.0])
    >>> found = protocols.exact_information(protocols.SignVote(machines=3), model)
    >>> round(found.value, 4), round(found.bayes_risk, 4), round(found.fano.bound, 4)
    (0.1663, 0.0675, 0.0396)

    Args:
        model: the prior, and the law of a sample.
        n: the samples on each machine.
        seed: fixes the public coins. The results are conditional on them.
        success: `success(parameter, estimate)` is the 0-1 gain; by default, equality. The blind and Bayes risks are
            least over the model's parameters and the protocol's own estimates.
        limit: the run is refused if min(K^(mn), 2^(mb) Kⁿ) is above this, for samples with K values, or if
            the number of pairs of parameters is.
    """
    rules = rules_on(protocol, model, n, seed)
    sample_bits = np.log2(len(model.values))
    cases = min(rules.m * rules.n * sample_bits, rules.m * rules.b + rules.n * sample_bits)
    require_small(cases, limit, "use sampled_information, or raise the limit")
    require_small(2 * np.log2(len(model.prior)), limit, "use fewer parameters, or raise the limit")
    rules.require_room(rules.m, "use fewer machines or bits")
    shards, masses = model.shards(rules.n)
    transcripts, wins = [], []
    columns: list[np.ndarray] = []
    judge = success or np.array_equal
    with serial_blas:
        for referee, sets in _leaves(rules, shards):
            fits_in_memory("the transcript's law", len(columns) * len(model.prior), "use sampled_information")
            transcripts.append(frozenbitarray(referee.record.bits))
            columns.append(np.prod([masses[:, consistent].sum(axis=1) for consistent in sets], axis=0))
            estimate = referee.estimate()
            wins.append([bool(judge(parameter, estimate)) for parameter in model.parameters])
    likelihood, own = np.array(columns).T, np.array(wins)
    joint = model.prior[:, None] * likelihood
    named = [[bool(judge(parameter, guess)) for parameter in model.parameters] for guess in model.parameters]
    guesses = np.unique(np.concatenate([own, named]), axis=0)
    best = np.zeros(len(transcripts))
    for guess in guesses:
        best = np.maximum(best, guess @ joint)
    return Information(
        value=hellinger_information(likelihood, model.prior),
        transcripts=transcripts,
        likelihood=likelihood,
        prior=model.prior,
        blind_risk=max(0.0, 1 - float((guesses @ model.prior).max())),
        bayes_risk=max(0.0, 1 - float(best.sum())),
        risk=float(joint[~own.T].sum()) if success or own.any(axis=1).all() else None,
    )
