"""Documents as rows of the table `documents`, and back."""

import json
from functools import lru_cache

import msgspec

from recordreaders.stores.document import Document, Metadata, Permission

METADATA_COLUMNS = ("format", "collections", "permissions", "properties", "quality", "extras")
WRITTEN_COLUMNS = ("uri", *METADATA_COLUMNS, "version", "source", "record", "size", "content_hash", "content", "bytes")


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@lru_cache(maxsize=256)
def metadata_values(metadata: Metadata) -> tuple[str, str, str, str | None, int, str | None]:
    permissions = as_json([permission._asdict() for permission in metadata.permissions])
    extras = as_json(dict(metadata.extras)) if metadata.extras else None
    return metadata.format, as_json(metadata.collections), permissions, metadata.properties, metadata.quality, extras


@lru_cache(maxsize=256)
def metadata_from(
    format: str, collections: str, permissions: str, properties: str | None, quality: int, extras: str | None
) -> Metadata:
    granted = tuple(Permission(one["role"], one["capability"]) for one in json.loads(permissions))
    kept = tuple(json.loads(extras).items()) if extras else ()
    return Metadata(format, tuple(json.loads(collections)), granted, properties, quality, kept)


def content_values(document: Document) -> tuple[bytes | None, bytes | None]:
    """For `content` and `bytes`. What SQL can hold as text goes in the first."""
    content = document.content
    if document.metadata.format == "binary" or b"\0" in content:
        return None, content
    try:
        content.isascii() or content.decode()
    except UnicodeDecodeError:
        return None, content
    return content, None


def is_storable(text: str) -> bool:
    """SQL text has no NUL, and none of the surrogates by which Python spells a file name that is not UTF-8."""
    return "\0" not in text and (text.isascii() or text.encode(errors="replace").decode() == text)
