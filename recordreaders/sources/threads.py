"""How many threads may decompress one source."""

from collections.abc import Iterator
from contextvars import ContextVar, copy_context

from recordreaders.sources.source import Source

# A task has one. The planner has as many as there are workers, for a source that it opens for all of them.
decompression_threads = ContextVar("decompression_threads", default=1)


def decompressed_on(threads: int, sources: Iterator[Source]) -> Iterator[Source]:
    context = copy_context()
    context.run(decompression_threads.set, threads)
    while (source := context.run(next, sources, None)) is not None:
        yield source
