"""Compiling with an empty cache: on demand, and everything in advance as an install does."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.startup import copy_package, time_process
from benchmarks.timing import format_duration

FITS = {
    "first criterion: least squares, with the builder": "rpart('medv ~ .', load('BostonHousing'))",
    "further: Gini, two classes": "rpart('Kyphosis ~ .', load('kyphosis'))",
    "further: Poisson": "rpart('rad ~ .', load('BostonHousing'), method='poisson')",
}
ROUND_COUNT = 3
IMPORTS = "from pyitree import rpart; from pyitree.datasets import load"


def measure_compile_times():
    times = {}
    with tempfile.TemporaryDirectory() as directory:
        copy_package(directory, "compiled")
        for name, fit in FITS.items():
            command = [sys.executable, "-c", f"{IMPORTS}; {fit}"]
            cache = str(Path(directory, "on-demand"))
            cold, warm = (time_process(command, directory, NUMBA_CACHE_DIR=cache) for _ in range(2))
            times[name] = cold - warm
        command = [sys.executable, "-m", "pyitree.precompile"]
        seconds = time_process(command, directory, NUMBA_CACHE_DIR=str(Path(directory, "empty")))
    return times | {f"everything, on {os.process_cpu_count()} cores": seconds}


def main():
    rounds = [measure_compile_times() for _ in range(ROUND_COUNT)]
    print("| compiled | added time |\n|---|--:|")
    for name in rounds[0]:
        print(f"| {name} | {format_duration(min(times[name] for times in rounds))} |")
