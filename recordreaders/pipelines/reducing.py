"""Both ends of a shuffle, which is mrjob's or Spark's: structs to keyed values, and groups of those to rows."""

import datetime as dt
import decimal
import math
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from recordreaders.errors import DataError, Error, JobError, quoted
from recordreaders.pipelines.functions import Functions, Produce, Snapshot, Structs, described

_HELD_FOR_COMBINING = 50_000
_STRUCTS_IN_A_VALUE = 100
_ROWS_IN_A_BATCH = 10_000

Pair = tuple[bytes, bytes]  # the key is ASCII without tabs, and the same in every process


class Combiner:
    """Holds a mapper's structs for a while, so that those of one key travel together, combined if the job can."""

    def __init__(self, functions: Functions, dumps: Callable[[Any], bytes] = pickle.dumps) -> None:
        self._functions, self._dumps = functions, dumps
        self._key_of = [itemgetter(*map(one.names.index, functions.key)) for one in functions.mapped.schemas.values()]
        self._held: dict[Any, list[Snapshot]] = defaultdict(list)
        self._count = 0

    def add(self, produce: Produce, is_last: bool) -> list[Pair]:
        """What is ready to be sent. What `combine` counts is added to the produce."""
        held, key_of = self._held, self._key_of
        try:
            for snapshot in produce.snapshots:
                held[key_of[snapshot[0]](snapshot[1])].append(snapshot)
        except TypeError as error:
            raise JobError(f"the job's key has a value that cannot be one: {error}", "Give it plain values.") from None
        self._count += len(produce.snapshots)
        if self._functions.combine and (is_last or self._count >= _HELD_FOR_COMBINING):
            self._combine(self._functions.combine)
            produce.counters.update(self._functions.take_counters())
        elif self._functions.combine:
            return []
        pairs = [
            (ascii(_canonical(key)).encode(), self._dumps((key, snapshots[start : start + _STRUCTS_IN_A_VALUE])))
            for key, snapshots in held.items()
            for start in range(0, len(snapshots), _STRUCTS_IN_A_VALUE)
        ]
        self._held, self._count = defaultdict(list), 0
        return pairs

    def _combine(self, combine: Callable[[Any, Iterable[Any]], Any]) -> None:
        mapped = self._functions.mapped
        with redirect_stdout(sys.stderr):
            for key, snapshots in self._held.items():
                if len(snapshots) > 1:
                    snapshots[:] = _call(self._functions, combine, key, snapshots, mapped)


def _canonical(key: Any) -> Any:
    """Keys that are equal must be spelled alike."""
    if isinstance(key, tuple):
        return tuple(map(_canonical, key))
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, dt.datetime) and key.tzinfo:
        return key.astimezone(dt.UTC)
    if isinstance(key, (float, decimal.Decimal)) and math.isfinite(key):
        numerator, denominator = key.as_integer_ratio()
        return numerator if denominator == 1 else [numerator, denominator]
    return int(key) if hasattr(key, "__index__") else key


def reduce_groups(functions: Functions, groups: Iterable[Iterable[bytes]]) -> Iterator[Produce]:
    """Each group is the values of one key. It is never held as a whole."""
    assert functions.reduce
    rest, results = iter(groups), list[Snapshot]()
    while True:
        with redirect_stdout(sys.stderr):
            for group in rest:
                values = map(pickle.loads, group)
                key, first = next(values)
                snapshots = chain(first, chain.from_iterable(map(itemgetter(1), values)))
                results += _call(functions, functions.reduce, key, snapshots, functions.reduced)
                if len(results) >= _ROWS_IN_A_BATCH:
                    break
        yield from _batches(functions, results)
        if len(results) < _ROWS_IN_A_BATCH:
            yield Produce(counters=functions.take_counters())
            return
        results = []


def _batches(functions: Functions, results: list[Snapshot]) -> Iterator[Produce]:
    rest = iter(results)
    while some := list(islice(rest, _ROWS_IN_A_BATCH)):
        try:
            yield functions.reduced.rows(some)
        except ValueError as error:
            raise DataError(f"{functions.name} reduced to a row that does not fit: {error}", "Correct it.") from None


def _call(
    functions: Functions,
    function: Callable[[Any, Iterable[Any]], Any],
    key: Any,
    snapshots: Iterable[Snapshot],
    gives: Structs,
) -> list[Snapshot]:
    try:
        return gives.snapshots(function(key, map(functions.mapped.restored, snapshots)))
    except (Error, MemoryError):
        raise
    except Exception as error:
        problem = f"{functions.name} failed on the key {quoted(str(key))}: {described(error)}"
        raise DataError(problem, "Handle it in the job.") from None
