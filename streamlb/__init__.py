"""Memory-bounded streaming estimation."""
