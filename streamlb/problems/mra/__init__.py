"""Multi-reference alignment (Bandeira, Rigollet and Weed)."""

__all__: list[str] = []
