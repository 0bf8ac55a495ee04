"""Algorithms as scikit-learn estimators. scikit-learn is optional, and is imported only when one is made."""

from .adapter import as_estimator as as_estimator
