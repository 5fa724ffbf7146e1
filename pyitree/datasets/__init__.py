"""The data sets of rpart's, itree's and MATLAB's examples, with R's column types and levels."""

from pyitree.datasets.loading import load, names

__all__ = ["load", "names"]
