"""A tree as text, in R's formats."""
