"""Each record as a document that parses alone, or as the deletion of documents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from recordreaders.errors import DataError, quoted
from recordreaders.model import arrays
from recordreaders.model.job import Field, Job
from recordreaders.model.paths import OFFSET, SOURCE
from recordreaders.model.xpath import NCNAME
from recordreaders.pipelines.loading import tags
from recordreaders.pipelines.loading.naming import Naming, naming_for
from recordreaders.pipelines.loading.settings import AUTO, LoadSettings
from recordreaders.pipelines.splits import Outcome
from recordreaders.scan.feeder import Feeder, Joined
from recordreaders.scan.harvest import Crop, RowHarvester
from recordreaders.scan.program import OUTSIDE, RECORDS
from recordreaders.stores.document import Document

_NAME = "#name"
_MOST_RECORDS = 12_000  # in a batch
_WEIGHT_OF_AN_ITEM = 500  # beside its content


@dataclass(slots=True)
class Item:
    """What a record asks of the store. A record that deletes has one for each URI."""

    document: Document
    id: str  # as written
    naming: Naming
    member: str | None
    offset: int
    row: int = 0  # among the records of its outcome
    is_deletion: bool = False
    verdict: str = ""
    error: DataError | None = None

    @property
    def label(self) -> str:
        return f"{self.naming.source} ({self.member})" if self.member else self.naming.source


class Items(list[Item]):
    @property
    def weight(self) -> int:
        """Roughly the memory that they hold."""
        return sum([len(item.document.content) for item in self]) + _WEIGHT_OF_AN_ITEM * (len(self) + 1)


def number_items(outcome: Outcome, settings: LoadSettings) -> Items:
    """Takes the items of an outcome that knows its first record's number."""
    items, outcome.content, is_auto = outcome.content or Items(), None, settings.id == (AUTO,)
    for item in items:
        item.document.record = number = outcome.first_record + item.row + 1
        if is_auto:
            item.id = str(number)
            item.document.uri = item.naming.uri(item.id) or item.id
    return items


def fields_for(settings: LoadSettings) -> dict[str, Field]:
    """An id that is a bare name is the first element of that name, at any depth."""
    fields = {"#record": Field(path=".", type="xml")} | (
        {_NAME: Field(path="local-name()")} if settings.delete_record else {}
    )
    for path in (path for path in settings.id if not path.startswith("#")):
        is_bare = re.fullmatch(rf"({NCNAME}:)?{NCNAME}", path)
        fields[f"--id {path}"] = Field(path=f".//{path}" if is_bare else path, is_list=True)
    for path in settings.keep:
        fields[f"--keep {path}"] = Field(path=path, type="string" if "/@" in path else "xml", is_list=True)
    return fields


def with_deletions(job: Job, settings: LoadSettings) -> Job:
    names = f"{job.record}|{settings.delete_record}"
    return msgspec.structs.replace(job, record=names) if settings.delete_record else job


class DocumentHarvester(RowHarvester):
    """Takes a list of items. The job has `fields_for` the settings."""

    def __init__(self, settings: LoadSettings, started: int, job: Job) -> None:
        super().__init__(job, strict=True)
        self._settings, self._started, self.program.most_records = settings, started, _MOST_RECORDS
        self._deleting = re.split("[/:]", settings.delete_record)[-1] if settings.delete_record else None
        # Not fields, whose columns would need Arrow's compute functions, which are slow to import.
        self._places = [self.program.capture(Field(path=path)) for path in (SOURCE, OFFSET)]
        self._id_fields = [f"--id {path}" for path in settings.id if path != AUTO]

    def harvest(self, feeder: Feeder) -> Crop:
        crop, settings = super().harvest(feeder), self._settings
        assert self._matches
        batch, records = crop.content, self._matches[1].table(RECORDS)
        keep = [True] * records.count if crop.keep is None else crop.keep.to_pylist()
        rows = [row for row, is_kept in enumerate(keep) if is_kept]
        contents = batch["#record"].view(pa.binary()).to_pylist()
        if settings.default_namespace:
            contents = [tags.with_default_namespace(one, settings.default_namespace) for one in contents]
        if settings.keep and rows:
            contents = self._wrapped(contents, batch, rows, feeder)
        names = batch[_NAME].to_pylist() if self._deleting else [""] * len(rows)
        ids = zip(*(batch[name].to_pylist() for name in self._id_fields), strict=True)
        columns = [self._matches[1].single(slot.column, records.count) for slot in self._places if slot]
        pieces: Sequence[int]
        offsets: Sequence[int]
        pieces, offsets = (memoryview(column.numbers(bytearray)).cast("q")[: records.count] for column in columns)
        origins: Sequence[Any] = [piece.origin for piece in feeder.pieces]
        if origins and isinstance(joined := origins[0], Joined):
            origins, (pieces, offsets) = joined.parts, joined.places(offsets)
        namings = [naming_for(settings, origin.name, bool(origin.member), self._started) for origin in origins]
        items = crop.content = Items()
        for row, content, name in zip(rows, contents, names, strict=True):
            naming, member, offset = namings[pieces[row]], origins[pieces[row]].member, offsets[row]
            found, is_deletion = next(ids, ()), name == self._deleting
            # A record that deletes holds many ids, and any other record's is the first.
            each = zip(*found, strict=False) if is_deletion else [[one[0] if one else "" for one in found]]
            before = len(items)
            for parts in each:
                uri = naming.uri(*parts) if parts else ""
                if uri is None or content is None:
                    del items[before:]
                    keep[row] = False
                    crop.bad.append((row, *records.place(row), self._fault(content is not None)))
                    break
                document = Document(uri, b"" if is_deletion else content, naming.metadata, 0, naming.source)
                document.content_hash  # noqa: B018  (now, on this worker, and not while a transaction is open)
                items.append(Item(document, "/".join(parts), naming, member, offset, row, is_deletion))
        crop.keep = arrays.booleans(keep) if crop.bad else crop.keep
        return crop

    def _fault(self, is_of_id: bool) -> DataError:
        if is_of_id:
            paths = " and ".join(map(quoted, self._settings.id))
            return DataError(f"the record has no id at {paths}", f"Choose another --id, such as {AUTO}.")
        return DataError("an ancestor's start tag holds an entity of the DTD", "Leave --keep out.")

    def _wrapped(self, contents: list[bytes], batch: pa.RecordBatch, rows: list[int], feeder: Feeder) -> list[Any]:
        """Each record inside its ancestors' own tags, after the children of theirs that are kept."""
        assert self._matches
        records, outside = self._matches[1].table(RECORDS), self._matches[1].table(OUTSIDE)
        levels = {path: path.count("../") for path in self._settings.keep}
        kept = [(level, batch[f"--keep {path}"].to_pylist()) for path, level in levels.items() if "/@" not in path]
        chains: list[memoryview] = []  # by level: for each record, its ancestor's row
        while set(above := memoryview(records.ancestors(len(chains) + 1, -1, bytearray)).cast("q")[:-1]) != {-1}:
            chains.append(above)
        around: dict[int, tuple[bytes, bytes] | None] = {-1: (b"", b"")}  # by the row of the parent
        wrapped: list[bytes | None] = []
        for place, (row, content) in enumerate(zip(rows, contents, strict=True)):
            parent = chains[0][row] if chains else -1
            if parent not in around:
                starts = [outside.place(chain[row])[0] for chain in chains if chain[row] >= 0]
                children = [(level, "".join(filter(None, values[place])).encode()) for level, values in kept]
                ancestors = [tags.start_tag_at(feeder.scanner.buffer, start) for start in starts]
                around[parent] = _around(ancestors, max(levels.values()), children)
            pair = around[parent]
            wrapped.append(pair and content.join(pair))
        return wrapped


def _around(
    ancestors: list[tuple[bytes, dict[bytes, bytes]]], depth: int, children: list[tuple[int, bytes]]
) -> tuple[bytes, bytes] | None:
    """What comes before a record and after it. `ancestors` begins with its parent."""
    inherited = {key: text for _, found in ancestors[depth:][::-1] for key, text in found.items()}
    before = after = b""
    for level, (name, attributes) in reversed(list(enumerate(ancestors[:depth], 1))):
        declarations = {key: text for key, text in inherited.items() if tags.is_declaration(key)}
        tag, inherited = b"<%s%s>" % (name, b"".join((declarations | attributes).values())), {}
        if tags.needs_dtd(tag):
            return None
        before += tag + b"".join(markup for at, markup in children if at == level)
        after = b"</%s>%s" % (name, after)
    return before, after
