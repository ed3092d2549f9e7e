"""Asks for many small remote files at once, because a request takes far longer than scanning its answer does."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from recordreaders.model.sizes import MB

Member = TypeVar("Member")
REQUESTS_AT_ONCE = 32
_MOST_HELD = 16 * MB


def read_ahead(members: Iterable[Member]) -> Iterator[Member]:
    """The same inputs and sources, in order. One that cannot be read fails only in its turn."""
    pool, waiting, held = ThreadPoolExecutor(REQUESTS_AT_ONCE), deque[Any](), 0
    try:
        for member in members:
            is_early = getattr(member, "is_worth_asking_early", False)
            if is_early:
                waiting.append(cast(Any, member).asked_for(pool))
                held += waiting[-1].size
            while waiting and (not is_early or len(waiting) > 2 * REQUESTS_AT_ONCE or held > _MOST_HELD):
                held -= waiting[0].size
                yield waiting.popleft()
            if not is_early:
                yield member
        while waiting:
            yield waiting.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=bool(waiting))
