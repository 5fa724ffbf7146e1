"""Whole processes: the first run after an install, and the README's example against R's itree."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import format_duration

ROOT = Path(__file__).parents[1]
ROUND_COUNT = 10  # the processes alternate, since a shared machine's speed drifts
R_EXAMPLE = """
suppressMessages(library(itree))
data(BostonHousing, package = "mlbench")
set.seed(1)
fit <- itree(medv ~ ., BostonHousing, minsplit = 25, minbucket = 25, cp = 0)
oob <- getOOBLoss(fit, BostonHousing, nboot = 100)
risk <- estNodeRisk(fit, oob$avgOOBloss)
png("risk.png")
plot(fit, do_node_re = TRUE)
text(fit, est_node_risk = risk)
"""


def copy_package(directory, *ignored_names):
    ignored = shutil.ignore_patterns("__pycache__", *ignored_names)
    shutil.copytree(ROOT / "pyitree", Path(directory, "pyitree"), ignore=ignored)
    subprocess.run([sys.executable, "-m", "compileall", "-q", directory], check=True)


def time_process(command, directory, **variables):
    start = time.perf_counter()
    subprocess.run(
        command, cwd=directory, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def main():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0]
    every_method = (ROOT / "benchmarks/every_method.py").read_text(encoding="utf-8")
    commands = {
        "a script that uses every method": [sys.executable, "-c", every_method],
        "the README's example": [sys.executable, "-c", example],
        "the same example in R's itree": ["Rscript", "-e", R_EXAMPLE],
    }
    times = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as root:
        directories = [Path(root, str(index)) for index in range(len(commands))]
        for directory in directories:
            copy_package(directory)
            time_process([sys.executable, "-m", "pyitree.precompile"], directory)  # as a build does
        for _ in range(ROUND_COUNT):
            for (name, command), directory in zip(commands.items(), directories, strict=True):
                empty_cache = str(directory / "cache")
                times[name].append(time_process(command, directory, NUMBA_CACHE_DIR=empty_cache))
    print("| process | first run | repeated, median | minimum |\n|---|--:|--:|--:|")
    for name, (first, *repeats) in times.items():
        durations = map(format_duration, (first, statistics.median(repeats), min(repeats)))
        print(f"| {name} | {' | '.join(durations)} |")
