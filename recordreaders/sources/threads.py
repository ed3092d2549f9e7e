"""How many threads may decompress one source."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A task has one. The planner has as many as there are workers, for a source that it opens for all of them.
decompression_threads = ContextVar("decompression_threads", default=1)


@contextmanager
def decompressing_on(threads: int) -> Iterator[None]:
    """Holds for the sources that are asked for, or opened, within the block."""
    earlier = decompression_threads.set(threads)
    try:
        yield
    finally:
        decompression_threads.reset(earlier)
