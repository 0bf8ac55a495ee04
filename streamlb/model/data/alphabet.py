"""Laws on a finite alphabet, as users write them."""

import math
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..validate import real


def finite_law(name: str, law: Any) -> dict[Any, float]:
    """A dict from samples to probabilities, checked, and without the samples that never occur."""
    if not isinstance(law, Mapping):
        raise InputError(f"{name} is a {type(law).__name__}; give a dict from each sample to its probability")
    shares = {sample: real(f"{name}[{sample!r}]", share, 0, 1) for sample, share in law.items()}
    if abs((total := math.fsum(shares.values())) - 1) > 1e-9:
        raise InputError(f"the probabilities in {name} add up to {total:.10g}; they must add up to 1")
    return {sample: share / total for sample, share in shares.items() if share}
