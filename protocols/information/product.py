"""Fact 3, shown by brute force: the data sets that give one transcript form a product of sets, one a machine."""

import functools
import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from bitarray import frozenbitarray

from streamlb.model import Source, serial_blas

from ..protocol import Protocol
from ..referee import Referee, locally
from .exact import require_small, rules_on
from .models import FiniteModel


class Rectangle(NamedTuple):
    """The data sets that give one transcript."""

    transcript: frozenbitarray
    datasets: int
    """How many there are."""
    sides: list[np.ndarray]
    """For each machine, the shards that it holds in any of them: where F_i(y | X_i) = 1."""
    dependence: float
    """The total variation from the shards' law given V and the transcript to the product of its marginals, at the
    worst V. Fact 3 says that it is 0."""
    dependence_over_prior: float
    """The same with V unknown, when the shards are dependent from the start and Fact 3 does not apply."""

    @property
    def is_product(self) -> bool:
        """Whether every combination of the sides gives this transcript."""
        return self.datasets == int(np.prod([len(side) for side in self.sides]))

    def __repr__(self) -> str:
        sides = " x ".join(str(len(side)) for side in self.sides)
        return (
            f"<{self.transcript.to01()}: {self.datasets} data sets {'=' if self.is_product else '!='} {sides}; "
            f"dependence {self.dependence:.3f} given V, {self.dependence_over_prior:.3f} over the prior>"
        )


def dependence(weights: np.ndarray, members: np.ndarray) -> float:
    """The total variation from a law on the rows of `members` to the product of its columns' marginals."""
    if not weights.any():
        return 0.0
    law = weights / weights.sum()
    product = functools.reduce(np.multiply, (np.bincount(column, law)[column] for column in members.T))
    return float(np.maximum(law - product, 0).sum())


def product_structure(
    protocol: Protocol, model: FiniteModel, n: int = 1, *, seed: int = 0, limit: int = 2**16
) -> list[Rectangle]:
    """Run the protocol on every data set, and group them by transcript. Nothing here assumes Fact 3.

    >>> import protocols
    >>> model = protocols.FiniteModel.gaussian([-1.0, 1.0], bins=4)
    >>> protocols.product_structure(protocols.SignVote(machines=2), model)[0]
    <00: 4 data sets = 2 x 2; dependence 0.000 given V, 0.013 over the prior>

    Args:
        n: the samples on each machine.
        seed: fixes the public coins.
        limit: the most data sets to run.
    """
    rules = rules_on(protocol, model, n, seed)
    require_small(rules.m * rules.n * np.log2(len(model.values)), limit, "use fewer samples, or raise the limit")
    shards, masses = model.shards(rules.n)
    groups = defaultdict(list)
    with serial_blas:
        for picks in itertools.product(range(len(shards)), repeat=rules.m):
            record = Referee(rules).play(locally(Source(np.concatenate(shards[list(picks)]))))
            groups[frozenbitarray(record.bits)].append(picks)
    found = []
    for transcript in sorted(groups):
        members = np.array(groups[transcript])
        laws = masses[:, members].prod(axis=2)
        sides = [shards[np.unique(column)] for column in members.T]
        worst = max(dependence(law, members) for law in laws)
        found.append(Rectangle(transcript, len(members), sides, worst, dependence(model.prior @ laws, members)))
    return found
