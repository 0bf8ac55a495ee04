"""What experiments find, as plain data. `experiments` fills these records, and `presentation` shows them."""

from .bound import Bound
from .fit import EXPONENTS, LOGARITHMS, REPLICATES, RESTS_ON, Exponent, Fit
from .records import (
    OWN_FLOOR,
    Description,
    FrontierRecord,
    LeastRecord,
    Note,
    RatesRecord,
    Record,
    StudyRecord,
    ThresholdsRecord,
    own_floors,
)

__all__ = [
    "EXPONENTS",
    "LOGARITHMS",
    "OWN_FLOOR",
    "REPLICATES",
    "RESTS_ON",
    "Bound",
    "Description",
    "Exponent",
    "Fit",
    "FrontierRecord",
    "LeastRecord",
    "Note",
    "RatesRecord",
    "Record",
    "StudyRecord",
    "ThresholdsRecord",
    "own_floors",
]
