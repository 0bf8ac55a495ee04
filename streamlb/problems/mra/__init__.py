"""Multi-reference alignment (Bandeira, Rigollet and Weed): the model, its signals and the orbit distance."""

from .orbit import align, orbit_distance, shift_signal
from .problem import MRA
from .signals import fourier_support, hard_pair, in_signal_class, random_signal

__all__ = [
    "MRA",
    "align",
    "fourier_support",
    "hard_pair",
    "in_signal_class",
    "orbit_distance",
    "random_signal",
    "shift_signal",
]
