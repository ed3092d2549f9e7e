"""What a sync changes in a document's URI and metadata."""

from collections.abc import Iterable
from dataclasses import dataclass

from recordreaders.stores.document import Metadata, Permission, percent_encoded


@dataclass(frozen=True)
class Rewriting:
    strip_prefix: str = ""
    strip_suffix: str = ""
    uri_prefix: str = ""
    uri_suffix: str = ""
    encode_uris: bool = False
    add_collections: tuple[str, ...] = ()
    add_permissions: tuple[Permission, ...] = ()
    drop: tuple[str, ...] = ()  # fields of the metadata

    def uris(self, uris: Iterable[str]) -> dict[str, str]:
        """What becomes of each."""
        keeps = not (self.strip_prefix or self.strip_suffix or self.uri_prefix or self.uri_suffix or self.encode_uris)
        return {uri: uri if keeps else self.uri(uri) for uri in uris}

    def uri(self, uri: str) -> str:
        return self.beginning(uri.removesuffix(self.strip_suffix)) + self.ending

    def beginning(self, start: str) -> str:
        """What becomes of the start of a URI."""
        start, prefix = start.removeprefix(self.strip_prefix), self.uri_prefix
        slash = "/" if prefix and not (prefix.endswith("/") or start.startswith("/")) else ""
        return self._encoded(prefix + slash + start)

    @property
    def ending(self) -> str:
        return self._encoded(self.uri_suffix)

    def metadata(self, metadata: Metadata) -> Metadata:
        if self.drop:
            metadata = metadata._replace(**{name: Metadata._field_defaults[name] for name in self.drop})
        if self.add_collections or self.add_permissions:
            collections = (one for one in self.add_collections if one not in metadata.collections)
            permissions = (one for one in self.add_permissions if one not in metadata.permissions)
            return metadata._replace(
                collections=(*metadata.collections, *collections), permissions=(*metadata.permissions, *permissions)
            )
        return metadata

    def _encoded(self, text: str) -> str:
        return percent_encoded(text) if self.encode_uris else text
