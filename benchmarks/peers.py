"""The main calls against XGBoost, oneDAL and YDF.

``PYITREE_PEER_PYTHON`` names an interpreter that has pandas, scikit-learn-intelex, xgboost and
ydf. It may be an older Python than this one.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict

from benchmarks import headline
from benchmarks.timing import Row, measure_seconds, print_rows

ROUND_COUNT = 3  # the two sides alternate, since a shared machine's speed drifts


def generate_rows():
    command = [
        os.environ.get("PYITREE_PEER_PYTHON", sys.executable),
        "-m",
        "benchmarks.peer_timings",
    ]
    calls = headline.create_shared_calls()
    peer_seconds, our_seconds = defaultdict(list), defaultdict(list)
    for _ in range(ROUND_COUNT):
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        for name, peer, seconds in json.loads(output.splitlines()[-1]):
            peer_seconds[getattr(headline, name), peer].append(seconds)
        for work, call in calls.items():
            our_seconds[work].append(measure_seconds(call, 3))
    for (work, peer), times in peer_seconds.items():
        yield Row(work, peer, min(times), min(our_seconds[work]))


def main():
    print_rows(generate_rows())
