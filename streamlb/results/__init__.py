"""What experiments find, as plain data. `experiments` fills these records, and `presentation` shows them."""

from .bound import Bound
from .fit import EXPONENTS, LOGARITHMS, REPLICATES, RESTS_ON, Exponent, Fit
from .records import (
    ERRORS,
    OVERFLOWED,
    OWN_FLOOR,
    Description,
    FrontierRecord,
    LeastCurveRecord,
    LeastRecord,
    Note,
    RatesRecord,
    Record,
    ShrunkRecord,
    StudyRecord,
    ThresholdsRecord,
    own_floors,
    shares_of,
)

__all__ = [
    "ERRORS",
    "EXPONENTS",
    "LOGARITHMS",
    "OVERFLOWED",
    "OWN_FLOOR",
    "REPLICATES",
    "RESTS_ON",
    "Bound",
    "Description",
    "Exponent",
    "Fit",
    "FrontierRecord",
    "LeastCurveRecord",
    "LeastRecord",
    "Note",
    "RatesRecord",
    "Record",
    "ShrunkRecord",
    "StudyRecord",
    "ThresholdsRecord",
    "own_floors",
    "shares_of",
]
