"""Remark 6: write the whole data set on the board."""

from typing import Any

import numpy as np

from streamlb.model import Float, Format, InputError, MemoryBoundedAlgorithm, checked, fits_in_memory, whole

from ..board import Board
from ..protocol import Protocol
from ..shard import Shard
from ..turn import Turn, run_seed


class WriteData(Protocol):
    """Each machine writes its samples, rounded, and any estimator is applied to the board.

    For samples of D entries, b = n D (1 + exponent + mantissa). With a maximum-likelihood estimator this is the
    protocol of Remark 6, which shows that Proposition 5 needs a small λ.

    >>> import numpy as np, protocols
    >>> result = protocols.WriteData(machines=2, estimator=np.median).run([1.0, 9.0, 2.0, 4.0])
    >>> float(result.estimate), result.parameters.b
    (3.0, 128)

    Args:
        estimator: a function of the (N, *shape) array, or a `MemoryBoundedAlgorithm`. By default the estimate is
            that array.
        exponent: the bits of each number's exponent. The default, 11, suits data of any scale.
        mantissa: the bits of its fraction. With the default of 52, nothing is rounded.
    """

    estimator: Any = None
    exponent: int = checked(whole, 2, 11, default=11)
    mantissa: int = checked(whole, 1, 52, default=52)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.estimator
        if isinstance(given, type) or not (callable(given) or isinstance(given, MemoryBoundedAlgorithm | None)):
            raise InputError(f"estimator={given!r} is not allowed; give a function, or an instance of an algorithm")

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        samples = Float((n, *shape), self.exponent, self.mantissa)
        fits_in_memory("the data on the board", self.machines * samples.size, "use fewer or smaller samples")
        return {"samples": samples}

    def write(self, shard: Shard, board: Board, turn: Turn) -> dict[str, Any]:
        return {"samples": shard[:]}

    def estimate(self, board: Board, turn: Turn) -> Any:
        data = np.concatenate([message.fields.samples for message in board.turns])
        if isinstance(self.estimator, MemoryBoundedAlgorithm):
            return self.estimator.run(data, seed=run_seed(turn)).estimate
        return data if self.estimator is None else self.estimator(data)
