"""The progress bar of a call that grows many trees."""

import time
from collections.abc import Generator, Iterator

lazy from tqdm import tqdm

_DELAY_SECONDS = 2


def track_progress[T](items: Iterator[T], total: int, progress: bool | None) -> Generator[T]:
    """Yield ``items``, with a bar if ``progress`` is True, or if it is None and they are slow.

    tqdm's own delay is not used, since creating even a hidden bar starts a process and a thread.
    """
    done_count, deadline = 0, time.monotonic() + _DELAY_SECONDS
    if not progress:
        for done_count, item in enumerate(items, start=1):
            yield item
            if progress is None and done_count < total and time.monotonic() > deadline:
                break
        else:
            return
    with tqdm(items, total=total, initial=done_count, unit="tree", leave=False) as bar:
        yield from bar
