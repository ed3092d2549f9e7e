"""What a pipeline asks of whoever runs its tasks."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor
from typing import Protocol, TypeVar

Work = TypeVar("Work")
Result = TypeVar("Result")


class Engine(Protocol):
    @property
    def workers(self) -> int: ...

    @property
    def shares_memory(self) -> bool:
        """Whether tasks run in this process. If not, they and their results are pickled, and results must be small."""

    @property
    def helpers(self) -> Executor | None:
        """Threads in this process, for work that comes up while results are taken in."""

    def map(
        self, run: Callable[[Work], Iterable[Result]], tasks: Iterable[Work]
    ) -> Generator[tuple[Work, Iterable[Result]], None, None]:
        """Each task with its results, in order. A task's exception is raised only if its results are read."""

    def settle(self) -> None:
        """Wait until no task that was given up still runs, so that what it wrote can be removed."""
