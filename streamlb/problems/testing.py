"""Telling two problems apart."""

import dataclasses
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..model.errors import InputError
from .problem import Problem


class Test(Problem):
    """Decide which of two problems the samples come from. The estimate is true for "planted" and false for "null".

    An even seed draws from `null` and an odd one from `planted`, and an experiment's trials alternate between them.
    Its tables give both kinds of error, `false_alarm` and `miss`. Its default level is 2/3, since 1/2 is chance.

    >>> import streamlb as sl
    >>> test = sl.Test(null=sl.TensorPCA(d=4, k=2, snr=0.01), planted=sl.TensorPCA(d=4, k=2, snr=2.0), seed=7)
    >>> test.truth, test.hypothesis.snr, test.success(False)
    (True, 2.0, False)
    """

    null: Problem
    planted: Problem

    default_level: ClassVar[float] = 2 / 3

    __test__ = False  # for pytest, which collects classes by this name

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, given in ("null", self.null), ("planted", self.planted):
            if not isinstance(given, Problem) or isinstance(given, Test):
                raise InputError(f"{name}={given!r} is not allowed; give an instance of sl.Problem that is no Test")

    def plant(self, rng: np.random.Generator) -> bool:
        return self.truth

    @cached_property
    def truth(self) -> bool:
        """Whether the samples come from `planted`."""
        return self.seed % 2 == 1

    @property
    def hypothesis(self) -> Problem:
        """The problem that the samples come from, with this one's seed."""
        problem = dataclasses.replace(self.planted if self.truth else self.null, seed=self.seed)
        problem._set(_checked=self._checked and self._checked.parts[self.truth])
        return problem

    @property
    def has_matrix_free(self) -> bool:  # type: ignore[override]
        return self.null.has_matrix_free and self.planted.has_matrix_free

    def stream(self, n: int, matrix_free: bool = False) -> Any:
        """n samples of `hypothesis`."""
        return self.hypothesis.stream(n, matrix_free=True) if matrix_free else self.hypothesis.stream(n)

    def success(self, estimate: Any) -> bool:
        """Whether the estimate names the right hypothesis."""
        answer = np.asarray(estimate)
        if answer.size != 1 or answer.item() not in (False, True):
            raise InputError(
                f"the estimate is {estimate!r}, and a Test needs a decision; return True for planted and False for null"
            )
        return bool(answer.item() == self.truth)
