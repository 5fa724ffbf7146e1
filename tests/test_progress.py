"""When the progress bar appears, and that it passes every item on."""

import subprocess
import sys

import pytest

from pyitree import progress


@pytest.mark.parametrize(
    ("requested", "delay_seconds", "expected_count"),
    [(None, 60, None), (None, -1, "1/4"), (True, 60, "0/4"), (False, -1, None)],
)
def test_the_bar_appears_on_request_or_after_the_delay(
    monkeypatch, capsys, requested, delay_seconds, expected_count
):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", delay_seconds)
    assert list(progress.track_progress(iter("abcd"), 4, requested)) == list("abcd")
    output = capsys.readouterr().err
    assert expected_count in output if expected_count else not output


def test_a_short_run_does_not_import_tqdm():
    code = (
        "import sys\n"
        "from pyitree.progress import track_progress\n"
        "print(*track_progress(iter('ab'), 2, None), 'tqdm' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "a b False\n"
