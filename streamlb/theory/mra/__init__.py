"""Multi-reference alignment (Bandeira, Rigollet and Weed): moments, divergences, information and the minimax rate."""

from .information import cramer_rao, fisher_information, kl_divergence
from .moments import first_differing_moment, kl_leading_term, kl_upper_bound, moment_distance
from .rate import MINIMAX_RATE, MinimaxRate

__all__ = [
    "MINIMAX_RATE",
    "MinimaxRate",
    "cramer_rao",
    "first_differing_moment",
    "fisher_information",
    "kl_divergence",
    "kl_leading_term",
    "kl_upper_bound",
    "moment_distance",
]
