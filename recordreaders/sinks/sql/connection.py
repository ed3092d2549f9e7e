"""What SQLite and PostgreSQL have in common: statements, transactions, and three kinds of failure."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import tenacity

from recordreaders.errors import DataError, StorageError, missing_extra
from recordreaders.sinks.sql.addresses import is_postgres

Result = TypeVar("Result")
Row = tuple[Any, ...]
_SECONDS_OF_RETRIES = 180


class PassingError(StorageError):
    """A lost connection, or a clash with another writer. The same transaction may well succeed next time."""


class RefusedError(StorageError):
    """The database will not take some value. `reason` is in its own words."""

    def __init__(self, problem: str, remedy: str = "", reason: str = "") -> None:
        super().__init__(problem, remedy)
        self.reason = reason


class Connection:
    """Raises nothing but `StorageError`. Outside `transaction`, each statement commits by itself."""

    name: str  # without a password
    begin_writing = "BEGIN"

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        """Where there are `values`, each `?` stands for one."""
        raise NotImplementedError

    def change(self, statement: str, values: Sequence[Any] = ()) -> int:
        """As `execute`, but returns how many rows were changed."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute(self.begin_writing)
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(StorageError):
                self.execute("ROLLBACK")
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Bad data undoes the block, and leaves the transaction usable."""
        self.execute("SAVEPOINT attempt")
        try:
            yield
        except (RefusedError, DataError):
            self.execute("ROLLBACK TO attempt")
            self.execute("RELEASE attempt")
            raise
        self.execute("RELEASE attempt")


def connect(address: str, may_create: bool) -> Connection:
    if not is_postgres(address):
        from recordreaders.sinks.sql.sqlite import SqliteConnection

        return SqliteConnection(address, may_create)
    try:
        from recordreaders.sinks.sql.postgres import PostgresConnection
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    return PostgresConnection(address)


def retried(attempt: Callable[[], Result]) -> Result:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PassingError),
        wait=tenacity.wait_random_exponential(0.05, max=3),
        # An attempt may itself wait long, for a lock.
        stop=lambda state: state.idle_for > _SECONDS_OF_RETRIES,
        before_sleep=_tell_of_retry,
        reraise=True,
    )(attempt)


def _tell_of_retry(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 5 and state.outcome and isinstance(error := state.outcome.exception(), PassingError):
        logging.getLogger("recordreaders").warning(f"{error.problem}; trying again")
