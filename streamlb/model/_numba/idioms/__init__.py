"""Common Python, NumPy and SciPy that numba lacks, and what is compiled in its place.

`syntax` rewrites bytecode, `table` says which calls are replaced, and `native` which are left to numba. Only functions
of our own are registered with numba, so the user's other compiled code is not affected.
"""
