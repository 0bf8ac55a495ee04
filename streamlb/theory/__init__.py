"""Theorems as data, phases, finite-size floors, predicted overlaps and low-degree norms.

Every function but `best_test` takes a built-in problem or a `Setting`.
"""

from . import mra
from .floors import (
    Floor,
    SuccessBound,
    divergence_bound,
    least_bits,
    least_cost,
    least_pass_bits,
    least_product,
    least_samples,
    success_bound,
)
from .guess import guess_probability, guess_tail
from .hypotheses import Check, Hypothesis
from .lowdegree import log_low_degree_norm, low_degree_norm
from .moments import prior_moment
from .overlaps import Prediction, predicted_overlap, predicted_threshold, prediction
from .phases import Phase, PhaseDiagram, phase, phase_diagram
from .product import signal_spread
from .setting import Law, Setting
from .testing import best_test
from .theorems import (
    COROLLARY_4,
    PROPOSITION_3,
    PROPOSITION_4,
    PROPOSITION_5,
    PROPOSITION_6,
    PROPOSITIONS,
    THEOREM_1,
    THEOREM_2,
    THEOREM_3,
    THEOREM_4,
    THEOREMS,
    Proposition,
    Theorem,
    proposition_for,
    theorem_for,
)

__all__ = [
    "COROLLARY_4",
    "PROPOSITIONS",
    "PROPOSITION_3",
    "PROPOSITION_4",
    "PROPOSITION_5",
    "PROPOSITION_6",
    "THEOREMS",
    "THEOREM_1",
    "THEOREM_2",
    "THEOREM_3",
    "THEOREM_4",
    "Check",
    "Floor",
    "Hypothesis",
    "Law",
    "Phase",
    "PhaseDiagram",
    "Prediction",
    "Proposition",
    "Setting",
    "SuccessBound",
    "Theorem",
    "best_test",
    "divergence_bound",
    "guess_probability",
    "guess_tail",
    "least_bits",
    "least_cost",
    "least_pass_bits",
    "least_product",
    "least_samples",
    "log_low_degree_norm",
    "low_degree_norm",
    "mra",
    "phase",
    "phase_diagram",
    "predicted_overlap",
    "predicted_threshold",
    "prediction",
    "prior_moment",
    "proposition_for",
    "signal_spread",
    "success_bound",
    "theorem_for",
]
