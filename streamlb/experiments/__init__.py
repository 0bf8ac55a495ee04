"""Trials, thresholds and fitted exponents."""

__all__: list[str] = []
