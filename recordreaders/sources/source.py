"""The interfaces between inputs and the pipelines."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from recordreaders.model.job import Job
from recordreaders.scan.feeder import Origin
from recordreaders.sources.ahead import read_ahead


class Text(Protocol):
    """A source's bytes, in UTF-8, read by offset. Several threads may read at once."""

    def read_into(self, offset: int, target: memoryview) -> int:
        """Fills `target`, unless the text ends first."""

    def release(self, offset: int) -> None:
        """Nothing before `offset` will be read again."""

    def stored_offset(self, offset: int) -> int:
        """About how many stored bytes hold the text before `offset`: for showing progress."""

    @property
    def changes(self) -> Mapping[str, int]:
        """Once all has been read: what was replaced or dropped on the way, and how often."""

    def close(self) -> None: ...


class Source(Origin, Protocol):
    """One run of XML: a file, or a member of an archive."""

    @property
    def size(self) -> int | None:
        """The length of its text, if any part can be read at any time, by any process. Otherwise it is a stream."""

    def open(self) -> Text:
        """A stream can be opened once, and only until the next source of its input is asked for."""


class Input(Protocol):
    """Known without being opened, so that a million of them can be planned. Picklable, if it `can_be_reread`."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int | None:
        """As stored."""

    @property
    def text_size(self) -> int | None:
        """An estimate of its text's length, by which small inputs are grouped."""

    @property
    def version(self) -> str | None:
        """Changes when it is written again. None if that is unknown."""

    @property
    def can_be_reread(self) -> bool: ...

    def sources(self, job: Job) -> Iterator[Source]: ...


def each_source(members: Iterable[Input | Source], job: Job) -> Iterator[Source]:
    for member in read_ahead(members):
        if hasattr(member, "sources"):
            yield from member.sources(job)
        else:
            yield member


def label(origin: Origin) -> str:
    return f"{origin.name} ({origin.member})" if origin.member else origin.name


def read_range(text: Text, offset: int, size: int) -> bytearray:
    data = bytearray(size)
    with memoryview(data) as target:
        count = text.read_into(offset, target)
    del data[count:]
    return data
