"""The Hellinger information (4) between a parameter and a transcript, and what it says of risk."""

from .exact import Information, exact_information
from .hellinger import Fano, fano, hellinger_information
from .models import FiniteModel
from .product import Rectangle, product_structure
from .sampled import InformationBounds, sampled_information

__all__ = [
    "Fano",
    "FiniteModel",
    "Information",
    "InformationBounds",
    "Rectangle",
    "exact_information",
    "fano",
    "hellinger_information",
    "product_structure",
    "sampled_information",
]
