"""Formulas and tables to typed arrays: the only layer that reads a DataFrame."""
