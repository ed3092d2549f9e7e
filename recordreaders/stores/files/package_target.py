"""Writing a package. Tasks stage small zip files; the commit joins them with what stays, and only then renames."""

import hashlib
import json
import os
import shutil
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from typing import NamedTuple

from recordreaders.errors import JobError, StorageError
from recordreaders.sinks.storage import unwritable
from recordreaders.stores.document import Document, Metadata
from recordreaders.stores.files.disk_map import DiskMap
from recordreaders.stores.files.metadata import PROPERTIES_ONLY, Described, Layout, encode
from recordreaders.stores.files.names import ESCAPED, METADATA, NAKED, entry_name
from recordreaders.stores.files.package import PackageStore
from recordreaders.stores.files.parts import MLCP_NAME, PartsWriter, find_parts, label_of, part_name
from recordreaders.stores.files.store import readable
from recordreaders.stores.files.target import FileTarget
from recordreaders.stores.files.zips import Packed, ZipWriter
from recordreaders.stores.target import Slots, Written

_KINDS = {"xml": "XML", "text": "TEXT", "json": "JSON", PROPERTIES_ONLY: "XML"}
_READY = "ready.json"


class _Receipt(NamedTuple):
    path: str
    first: str
    last: str
    is_plain: bool  # its URIs are in order, and no document needs a note


@lru_cache(maxsize=256)
def _packed_metadata(metadata: Metadata, uri: str | None, layout: Layout) -> Packed:
    return Packed.of(encode(Described(metadata, uri), layout))


def _entries(uri: str, content: Packed, metadata: Metadata, layout: Layout) -> list[tuple[str, Packed]]:
    is_naked = layout == "mlcp" and metadata.format == PROPERTIES_ONLY and not content.size
    name = entry_name(uri)
    if is_naked and entry_name(f"{uri}x") == f"{uri}x":  # with its suffix, it may end in anything
        name = uri
    described = _packed_metadata(metadata, None if name == uri else uri, layout)
    if is_naked:
        return [(name + NAKED, described)]
    return [(name, content), (name + METADATA, described)][:: -1 if layout == "mlcp" else 1]


class PackageTarget(FileTarget):
    store: PackageStore
    _local = ("_held", "_staged", "_deleted")

    def __init__(self, name: str, writes: bool, layout: Layout | None, max_size: int | None) -> None:
        self._path = os.path.realpath(name)
        folder, base = os.path.split(self._path)
        super().__init__(name, PackageStore(name, []), f"{folder}/.{base}.staging")
        self._staged: list[str] = []
        self._is_in_order, self._last = True, ""  # whether the staged files, end to end, are a package
        self._deleted, self._has_deletions = DiskMap(), False
        self._held.callback(self._deleted.close)
        try:
            if writes:
                self._lock()
                self._held.callback(self._remove_if_empty)
                self._publish()  # for a run that was killed among its renames
            with readable(name):
                self.store = PackageStore(name, find_parts(self._path, only_ours=True))
                label = label_of(self.store.paths[0]) if self.store.paths else None
            if writes and label and label.parts > len(self.store.paths):
                raise JobError(f"{name} is one of {label.parts} parts of a package", "Name that without the number.")
        except BaseException:
            self.close()
            raise
        was: Layout = label.layout if label else "mlcp" if MLCP_NAME.search(name) else "xqsync"
        self._layout, self._max_size = layout or was, max_size or (label.max_size if label else None)
        self._is_reshaped = (self._layout, self._max_size) != (was, label and label.max_size) or not self.store.paths

    def write(self, documents: Sequence[Document], slots: Slots, keeps_existing: bool) -> Written:
        """The file is named for what it holds, so that a run after a killed one finds it done."""
        temporary, digest = self._temporary(), hashlib.sha256(ascii([one.uri for one in documents]).encode())
        for one in documents:
            digest.update(one.content_hash + _packed_metadata(one.metadata, None, "xqsync").data)
        path = f"{self.staging}/{digest.hexdigest()}.zip"
        if not os.path.exists(path):
            with unwritable(self.name), closing(ZipWriter(temporary)) as writer:
                for one in documents:
                    for entry in _entries(one.uri, Packed.of(one.content), one.metadata, "xqsync"):
                        writer.add(*entry)
                writer.finish()
                _flush(temporary)
                os.replace(temporary, path)
        uris = [one.uri for one in documents]
        is_plain = uris == sorted(uris) == list(map(entry_name, uris)) and all(one.content for one in documents)
        return Written({}, _Receipt(path, uris[0], uris[-1], is_plain))

    def accept(self, receipt: _Receipt) -> None:
        self._is_in_order &= receipt.is_plain and receipt.first > self._last
        self._staged.append(receipt.path)
        self._last = receipt.last

    def delete(self, uris: Sequence[str]) -> int:
        for uri in uris:
            self._deleted.put(uri, True)
            self._has_deletions = True
        return len(uris)

    def commit(self) -> None:
        with unwritable(self.name):
            if self._staged or self._has_deletions or self._is_reshaped:
                renames = self._join()
                for final in renames.values():
                    if os.path.lexists(final) and final not in self.store.paths:
                        raise StorageError(f"{final} is no part of {self.name}", "Move it away, or use another name.")
                plan = {
                    "renames": renames,
                    "obsolete": [one for one in self.store.paths if one not in renames.values()],
                }
                with open(temporary := self._temporary(), "w", encoding="ascii") as file:
                    json.dump(plan, file)
                _flush(temporary)
                os.replace(temporary, f"{self.staging}/{_READY}")
                self._publish()
                if list(renames.values()) != [self._path]:
                    first, *rest = map(os.path.basename, renames.values())
                    self.notes.append(f"written as {first}" + (f" and {len(rest):,} more parts" if rest else ""))
            shutil.rmtree(self.staging)

    def _join(self) -> dict[str, str]:
        """Returns the name that each file is to have."""
        is_mlcp = self._layout == "mlcp"
        with closing(PartsWriter(self._temporary, self._layout, self._max_size)) as parts:
            if self._is_in_order and not (self.store.paths or is_mlcp or self._max_size):
                for path in self._staged:
                    parts.append(path)
            else:
                self._merge(parts)
            kinds = parts.finish()
        for path in kinds:
            _flush(path)
        named_kind = found[1] if is_mlcp and (found := MLCP_NAME.search(self._path)) else None
        if not self._max_size and list(kinds.values()) == [named_kind]:
            return dict.fromkeys(kinds, self._path)
        return {path: part_name(self._path, number, kind) for number, (path, kind) in enumerate(kinds.items())}

    def _merge(self, parts: PartsWriter) -> None:
        odd, is_mlcp = Counter[str](), self._layout == "mlcp"
        with PackageStore(self.name, self._staged) as staged, staged.opened() as new, self.store.opened() as old:
            kept = (one for one in self.store.places() if not (self._has_deletions and self._deleted.get(one[0])))
            deque(staged.catalogue.add_all((uri, (None, place)) for uri, place in kept), 0)  # the staged ones prevail
            for uri, place in staged.places():
                reader, place = (old, place[1]) if place[0] is None else (new, place)
                content, metadata = reader.packed(uri, place), reader.described(uri, place).metadata
                entries = _entries(uri, content, metadata, self._layout)
                parts.add(entries, _KINDS.get(metadata.format, "BINARY") if is_mlcp else None)
                if entries[0][0].startswith(f"{ESCAPED}/"):
                    odd[f"URIs that MarkLogic will see under {ESCAPED}/"] += 1
                if not (content.size or is_mlcp):
                    odd["empty documents, which XQSync takes for deletions"] += 1
        self.notes += [f"{what}: {count:,}" for what, count in odd.items()]

    def _publish(self) -> None:
        folder = os.path.dirname(self._path)
        with unwritable(self.name):
            if not os.path.exists(ready := f"{self.staging}/{_READY}"):
                return
            with open(ready, encoding="ascii") as file:
                plan = json.load(file)
            for staged, final in plan["renames"].items():
                with suppress(FileNotFoundError):
                    os.replace(f"{self.staging}/{os.path.basename(staged)}", f"{folder}/{os.path.basename(final)}")
            _flush(folder)
            for path in plan["obsolete"]:
                with suppress(FileNotFoundError):
                    os.remove(f"{folder}/{os.path.basename(path)}")
            os.remove(ready)

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self.staging)


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
