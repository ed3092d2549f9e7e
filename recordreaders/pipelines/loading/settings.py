"""What a load makes of its input."""

import re
from typing import Annotated, Literal

import msgspec

from recordreaders.errors import JobError, quoted
from recordreaders.stores.columns import is_storable
from recordreaders.stores.document import Metadata, Permission

AUTO, FILENAME = "#AUTO", "#FILENAME"


class LoadSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The attributes are arguments of `load`."""

    id: tuple[str, ...] = (FILENAME,)
    keep: tuple[str, ...] = ()
    delete_record: str | None = None
    default_namespace: str | None = None

    uri_prefix: str = ""
    uri_suffix: str = ""
    basename: bool = True
    strip_id: str | None = None
    normalize_paths: bool = False
    escape_ids: bool = False

    format: Literal["xml", "text", "binary"] = "xml"
    collections: tuple[str, ...] = ()
    batch_collection: bool = True
    file_collection: bool = True
    permissions: tuple[Permission, ...] = ()
    quality: Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)] = 0
    language: str | None = None

    on_existing: Literal["replace", "skip", "error", "skip-until-miss"] = "replace"
    on_duplicate: Literal["error", "first", "last"] = "error"
    start_id: str | None = None
    delete_missing: bool = False
    max_file_size: Annotated[int, msgspec.Meta(ge=1)] | None = None

    @property
    def takes_whole_files(self) -> bool:
        return self.id == (FILENAME,)

    @property
    def metadata(self) -> Metadata:
        """Without the batch collection and the file collection."""
        extras = (("language", self.language),) if self.language else ()
        return Metadata(self.format, self.collections, self.permissions, None, self.quality, extras)

    def check(self) -> None:
        for path in self.id:
            if not path or (path.startswith("#") and (path not in (AUTO, FILENAME) or len(self.id) > 1)):
                raise JobError(
                    f"{quoted(path)} cannot be the id", f"Give paths, or one of {AUTO} and {FILENAME} alone."
                )
        for path in self.keep:
            if not re.fullmatch(r"(\.\./)+[^/.][^/]*", path):
                raise JobError(f"{quoted(path)} cannot be kept", "Name an ancestor's child, such as ../title.")
        for permission in self.permissions:
            permission.check()
        for text in (self.uri_prefix, self.uri_suffix, *self.collections, *(one.role for one in self.permissions)):
            if not is_storable(text):
                raise JobError(f"{quoted(text)} holds a NUL, or is not UTF-8", "Correct it.")
        try:
            re.compile(self.strip_id or "")
        except re.error as error:
            problem = f"{quoted(self.strip_id or '')} is no regular expression: {error}"
            raise JobError(problem, "Write it in Python's syntax.") from None
        if self.format != "xml" and not self.takes_whole_files:
            raise JobError(f"only whole files can be {self.format}", "Leave --id and --record out.")
        if self.keep and self.takes_whole_files:
            raise JobError("a whole file has no ancestors to keep", "Give --record.")
        if self.delete_record and self.id[0].startswith("#"):
            raise JobError("a record that deletes documents must hold their ids", "Give --id PATH.")
        if self.delete_missing and not self.collections:
            raise JobError("--delete-missing needs a collection to delete from", "Give --collection NAME.")
        if self.delete_missing and (self.start_id or self.on_existing == "skip-until-miss" or self.max_file_size):
            raise JobError("--delete-missing needs a load that passes nothing over", "Load the whole input.")
