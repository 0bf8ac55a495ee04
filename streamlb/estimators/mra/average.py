"""Align-and-average, the synchronisation baseline of Section 1.2 of Bandeira, Rigollet and Weed."""

from typing import Any

import numpy as np

from ...model import Array, Format, Requirement, Step
from ...model.vectors import unit
from ...problems.mra.orbit import as_signal, coordinates, from_coordinates
from ..convergence import convergence
from ..parts import LevelState, amplitude, largest, learn_level, unit_for
from ..precision import movement
from .base import MEAN, UNUSED, MRAAlgorithm
from .places import PLAIN_GRID, add_aligned, grid_precision, onto_grid


class AverageState(LevelState):
    """`target` and `total` are Fourier coordinates, and `grid` is the sum that `places` describes."""

    target: Array
    total: Array
    grid: Array


class AlignAndAverage(MRAAlgorithm):
    """Shifts each sample to match a template best, and averages. Each later pass aligns to the last average.

    At high noise it aligns the noise to the template, a bias that no number of samples removes. The state is a
    template and a sum: s = 2 (2 (d // 2) w + 11) + 68 bits, and 2 w + 14 more to find whole places at an odd length.

    >>> import streamlb as sl
    >>> problem = sl.MRA(signal=sl.random_signal(9), sigma=0.02)
    >>> problem.success(sl.AlignAndAverage().run(problem.stream(200)).estimate)
    True

    Args:
        template: the first template. By default it is the first sample that is not constant.
    """

    template: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.template is not None:
            self._set(template=tuple(as_signal("template", self.template).tolist()))

    @property
    def requires(self) -> tuple[Requirement, ...]:
        return self.shift_requirements(None)

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        d = self.check_shape(shape)
        if self.template is not None:
            as_signal("template", self.template, d)
        signal = self.vector(d // 2 * 2, n)
        grid = self.grid_sum(n) if self.shifts == "auto" and d % 2 else UNUSED
        return {"mean": MEAN, "target": signal, "total": signal, "grid": grid}

    def start_pass(self, state: AverageState, step: Step) -> None:
        if step.t > 0:
            state.target, state.total, state.grid = unit(state.total), 0, 0
        elif self.template is not None:
            state.target = unit(coordinates(np.array(self.template)).view(float))

    def update(self, state: AverageState, x: np.ndarray, step: Step) -> None:
        if step.t == 0:
            learn_level(state, x, step)
        size = unit_for(amplitude(x))
        if size > 0:
            add_aligned(x, size, self.order(x.size), state.target, state.total, state.grid)
            if largest(state.target) == 0:
                state.target = state.total

    def estimate(self, state: AverageState, step: Step) -> np.ndarray:
        d, n = step.shape[0], step.i + 1
        z = (state.total / n).view(complex)
        if grid_precision(state.grid, n) > PLAIN_GRID:
            z = onto_grid(z, np.arange(1, d // 2 + 1), state.grid, d)
        return np.asarray(state.mean + from_coordinates(z, d))

    def report(self, state: AverageState, step: Step) -> dict[str, Any]:
        """After several passes, `movement` is the squared sine between the last two averages."""
        return convergence(movement(state.target, state.total), self.word_length(step.N)) if step.T > 1 else {}
