"""Limited-memory BFGS on the likelihood: far fewer passes than EM, with a state that is still linear in d."""

# mypy: disable-error-code="override"
# The hooks here take a state with more fields than their parents' do.

import numpy as np

from ...model import Float, Format, Step
from ...model.parameters import checked
from ...model.validate import whole
from . import lbfgs
from .em import UNSEEN_SLOWNESS, LikelihoodAlgorithm


class MRAQuasiNewton(LikelihoodAlgorithm):
    """The maximum likelihood estimator (2.2) by L-BFGS, with one pass for each point that is tried.

    A point whose likelihood is lower is withdrawn, and a shorter step is tried. The state is about
    (5 + 2 `history`) p w bits. See `LikelihoodAlgorithm` for the other arguments.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(9), sigma=0.3)
    >>> problem.success(sl.MRAQuasiNewton(sigma=0.3).run(problem.stream(5000)).estimate)
    True

    Args:
        history: how many past steps shape the next one.
    """

    passes: int = 300
    history: int = checked(whole, 1, 100, default=5)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        fields = super().layout(shape, n)
        vector, past = fields["point"], self.vector((self.history, fields["point"].size), n, per_pass=True)
        likelihoods = {"likelihood": Float((), 11, 52), "best": Float((), 11, 52, per_pass=True)}
        return fields | {"base": vector, "slope": vector, "move": vector, "steps": past, "changes": past} | likelihoods

    def clear_sums(self, state: lbfgs.SearchState) -> None:
        state.total = state.grid = state.likelihood = 0

    def sum_score(self, state: lbfgs.SearchState, x: np.ndarray, step: Step) -> None:
        state.likelihood += self.add_score(state, x, step, state.total[:0])

    def improve(self, state: lbfgs.SearchState, step: Step) -> None:
        def scaled_as_last_step(vector: np.ndarray) -> np.ndarray:
            along, change = state.steps[0] @ state.changes[0], state.changes[0] @ state.changes[0]
            return np.asarray(vector * (max(1.0, along / change) if change else 1.0))

        slope = state.total / step.N
        if (move := lbfgs.advance(state, slope, step.N, scaled_as_last_step, step)) is not None:
            self.settle_if_near(state, slope, step.N * max(slope @ move, UNSEEN_SLOWNESS * (slope @ slope)), step)
        state.point = lbfgs.next_point(state)

    def answer(self, state: lbfgs.SearchState, step: Step) -> np.ndarray:
        return lbfgs.next_point(state) if state.base.any() else np.array(state.point)
