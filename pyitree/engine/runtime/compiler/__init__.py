"""From Python functions to object files. Only this package imports numba."""
