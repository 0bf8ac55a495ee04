"""Online descent on a smoothed likelihood: symmetric Tensor PCA in one pass and one vector."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...model import Array, Bits, Fixed, Format, GradientProbe, Int, LaplacianProbe, Probe, RandomOrder, State, Step
from ...model.state.formats import Rounding
from ...model.vectors import length, spike_direction
from ..parts import largest
from ..shapes import require_cubical
from .gradient import Descent
from .symmetry import SymmetricMean

_SMOOTHED = 0.6
"""The share of an attempt that follows the smoothed likelihood."""


class SmoothedState(State):
    u: Array
    """The direction, scaled so that its largest entry is ±1 and all the codes are used."""
    votes: int
    """How many more of the plain gradients pointed with u than against it."""
    flipped: int
    """Whether the first attempt was given up, for one at a negative spike."""


class _Attempt(NamedTuple):
    """The samples at which an attempt at one sign begins, turns to the plain gradient, and is judged."""

    start: int
    turn: int
    end: int


class SmoothedSGD(Descent):
    """Online descent that first follows a smoothed likelihood, after Damian, Nichani, Ge and Lee (arXiv:2305.10633).

    Each sample takes the unit vector u to u + η x / ‖x‖, normalised, so neither λ nor the data's scale is needed.
    At first x is `LaplacianProbe`'s answer, the gradient under the widest smoothing, and η = rate √(ln(d + 1) / n) for
    a phase of n samples. At odd k that answer does not involve u, and η falls so as to average it. Then x is
    `GradientProbe`'s answer, and η falls as the answers agree with u. Their paper treats single-index models; the
    two phases and the steps here are ours.

    It needs Nλ² of order d^(k/2) ln d at most, T = 1 whatever `passes` says, and s = d w + ⌊log2 N⌋ + 3 bits. At even
    k, unless `sign` is given, it seeks a positive spike for half the samples. If none shows, it starts again for a
    negative one. The estimate is a unit vector.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=64, k=4, snr=1.0, seed=0)
    >>> run = sl.SmoothedSGD().run(problem.stream(8000, matrix_free=True))
    >>> problem.success(run.estimate), run.profile
    (True, Profile(N=8000, T=1, s=719))

    Args:
        bits: w, the bits in each entry of u. The default is ⌈log2 N / 2⌉ + 4, with which rounding adds little to the
            samples' own noise. Three fewer cost least in N·T·s.
        rate: scales every step.
        sign: the spike's sign, 1 or -1, if it is known. That halves N at even k.
    """

    rounding: Rounding = "stochastic"

    probes_each_sample = True
    requires: ClassVar[Any] = (SymmetricMean(), RandomOrder())

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        return 1

    def word_length(self, n: int) -> int:
        return math.ceil(math.log2(n) / 2) + 4 if self.bits is None else self.bits

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_cubical(self, shape)
        u = Fixed(shape[0], self.word_length(n), 1.0, rounding=self.rounding, as_whole=True)
        return {"u": u, "votes": Int((), n.bit_length() + 1), "flipped": Bits(())}

    def _attempt(self, state: SmoothedState, step: Step) -> _Attempt:
        start, end = 0, step.N
        if self.descents(step.shape) == 2:
            start, end = (step.N // 2, step.N) if state.flipped else (0, step.N // 2)
        return _Attempt(start, start + math.ceil(_SMOOTHED * (end - start)), end)

    def start_pass(self, state: SmoothedState, step: Step) -> None:
        state.u = step.coins.normals(step.shape[0])
        _rescale(state.u)

    def probe(self, state: SmoothedState, step: Step) -> Probe:
        if step.i >= self._attempt(state, step).turn:
            return GradientProbe(state.u)
        return LaplacianProbe() if len(step.shape) % 2 else LaplacianProbe(state.u)

    def _step_size(self, state: SmoothedState, step: Step) -> float:
        (start, turn, end), d, k = self._attempt(state, step), step.shape[0], len(step.shape)
        if step.i < turn:
            return self.rate * math.sqrt(1 / (step.i + 1) if k % 2 else math.log(d + 1) / (turn - start))
        return self.rate / (math.sqrt(max(1, end - turn) / math.log(d + 1)) + max(0, state.votes) * _pull(d, k))

    def update(self, state: SmoothedState, x: np.ndarray, step: Step) -> None:
        u, size, attempt = state.u, length(x), self._attempt(state, step)
        sign = self.sought_sign(state.flipped, step)
        if size > 0:
            if step.i >= attempt.turn:
                state.votes += sign * int(np.sign(x @ u))
            u += sign * self._step_size(state, step) * length(u) * (x / size)
        voters = attempt.end - attempt.turn
        if step.i + 1 == attempt.end < step.N and state.votes <= math.sqrt(voters * math.log(voters + 1)):
            state.flipped, state.votes = 1, 0
            u[:] = step.coins.normals(u.size)
        _rescale(u)

    def estimate(self, state: SmoothedState, step: Step) -> np.ndarray:
        return spike_direction(state.u, len(step.shape))

    def report(self, state: SmoothedState, step: Step) -> dict[str, Any]:
        """`evidence` is the vote, in standard errors of a fair one. `error` is a rough squared sine with the spike.

        The error is where the noise of the last steps and of their rounding balances the pull that the vote shows.
        The run has converged if the evidence is at least 4, and the error at most 0.4.
        """
        (d, *_), voters = step.shape, max(1, step.N - self._attempt(state, step).turn)
        evidence, stride = state.votes / math.sqrt(voters), self._step_size(state, step)
        if evidence < 4 or not state.u.any():
            advice = "its gradients agree with its direction no more than chance allows, so give it more samples"
            return {"evidence": evidence, "error": 1.0, "converged": False, "advice": advice}
        pull = state.votes / voters * _pull(d, len(step.shape))
        grid = math.sqrt(d) / (2 ** (self.word_length(step.N) - 1) - 1) / length(state.u)
        jitter = (stride + min(grid**2 / (6 * stride), grid)) / pull
        remembered = (1 - stride * pull * voters / self.rate) ** (2 * self.rate)  # of the start, after short steps
        error = min(1.0, jitter / (1 + jitter) + remembered)
        if error > 0.4:
            advice = "its direction is still unsteady, so give it more samples or more bits, at a rate near 1"
            return {"evidence": evidence, "error": error, "converged": False, "advice": advice}
        return {"evidence": evidence, "error": error, "converged": True}


def _pull(d: int, k: int) -> float:
    """What a vote adds to the sum of the cosines between u and the gradients, when those are mostly noise."""
    return math.sqrt(math.pi / 2 * k / (d + k - 1))


def _rescale(u: np.ndarray) -> None:
    if (top := largest(u)) > 0:
        u /= top
