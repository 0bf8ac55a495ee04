"""Making array expressions cost what loops do, and rounding an entry as it is written.

`fusion` gathers operations into `formulas`, and `loops` emits one fused loop for each. `fields` uses `flow` to find
the writes that are an entry's last in its step, and `reductions` to find the sums that may be reordered. `checks`
covers what is left to numba.
"""
