"""A document, and what is known of one without its content."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from recordreaders.errors import JobError, quoted

_CAPABILITIES = ("read", "insert", "update", "execute", "node-update")


class Permission(NamedTuple):
    """Carried as data: no store enforces it."""

    role: str
    capability: str

    def check(self) -> None:
        """For one that a user gives."""
        if not self.role or self.capability not in _CAPABILITIES:
            remedy = f"Give ROLE:CAPABILITY, with one of: {', '.join(_CAPABILITIES)}."
            raise JobError(f"{quoted(':'.join(self))} is no permission", remedy)


class Metadata(NamedTuple):
    format: str = "xml"  # or text or binary; a store keeps any other word too
    collections: tuple[str, ...] = ()  # in the order given
    permissions: tuple[Permission, ...] = ()
    properties: str | None = None  # an XML element
    quality: int = 0
    extras: tuple[tuple[str, str], ...] = ()  # whatever else is to be kept, by name


@dataclass(slots=True)
class Document:
    """Change one with `dataclasses.replace`, which forgets the hash."""

    uri: str
    content: bytes  # kept byte for byte
    metadata: Metadata = Metadata()  # noqa: RUF009
    version: int = field(default=0, compare=False)  # as read; writing sets a new one
    source: str | None = field(default=None, compare=False)  # the input that it was loaded from
    record: int | None = field(default=None, compare=False)  # its number in that load
    _hash: bytes = field(default=b"", init=False, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Several times as quick as the default."""
        return Document, (self.uri, self.content, self.metadata, self.version, self.source, self.record)

    @property
    def content_hash(self) -> bytes:
        if not self._hash:
            self._hash = hash_of(self.content)
        return self._hash


class Entry(NamedTuple):
    uri: str
    content_hash: bytes
    size: int
    metadata: Metadata
    version: int = 0  # grows with each write, and is never used again for the URI
    source: str | None = None
    record: int | None = None


def hash_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def percent_encoded(text: str) -> str:
    """Escapes what a URI's path may not hold."""
    return quote(text, safe="/:@!$&'()*+,;=", errors="surrogateescape")
