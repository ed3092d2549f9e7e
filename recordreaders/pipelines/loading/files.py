"""Each file, or member of an archive, as one document."""

import codecs
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from recordreaders.errors import DataError
from recordreaders.model.job import Job
from recordreaders.pipelines.loading import tags
from recordreaders.pipelines.loading.naming import is_nameless, naming_for
from recordreaders.pipelines.loading.records import Item, Items
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Group, Outcome, Reject, Task
from recordreaders.sources.memory import MemorySource, in_memory
from recordreaders.sources.prolog import MISCELLANY, prolog_of
from recordreaders.sources.source import Source, label
from recordreaders.stores.document import Document

_MARKUP = re.compile(rb"""%s|<!\[CDATA\[.*?]]>|<(?:"[^"]*"|'[^']*'|[^>])*+>""" % MISCELLANY, re.DOTALL)
_OTHER_ENCODING = re.compile(rb"""encoding\s*=\s*["'](?!(?i:utf-8)["'])""")


@dataclass(frozen=True)
class WholeFiles:
    """A task for groups. XML is checked by the scan, whose record is the root."""

    scan: Scan
    settings: LoadSettings
    started: int

    def __call__(self, task: Task) -> Iterator[Outcome]:
        assert isinstance(task, Group)
        job = self.scan.jobs[0]
        for member in task.members:
            found: Any = member
            for source in found.sources(job) if hasattr(found, "sources") else [found]:
                yield self._outcome(source, job)
        yield Outcome(is_last=True)

    def _outcome(self, given: Source, job: Job) -> Outcome:
        source, settings = in_memory(given, job.limits.record_size), self.settings
        outcome = Outcome(records=1, sources=1, stored_bytes=source.stored_size, matched=set(job.fields))
        outcome.changes.update(source.changes)
        naming = naming_for(settings, source.name, False, self.started)
        name = naming.id_of_file(source.member or ("1" if is_nameless(source.name) else source.name))
        try:
            if not (uri := naming.uri(name)):
                raise DataError("nothing is left of its name for an id", "Change --strip-id.", label(source))
            content = self._content(source)
        except DataError as error:
            outcome.rejects.append(Reject(error, source.content, source.size, 0, "value"))
            return outcome
        if content is not None:
            document = Document(uri, content, naming.metadata, 0, naming.source)
            outcome.content = Items([Item(document, name, naming, source.member, 0)])
        return outcome

    def _content(self, source: MemorySource) -> bytes | None:
        """None if `where` skips it."""
        if self.settings.format == "xml":
            return self._xml(source)
        try:
            self.settings.format == "binary" or source.content.decode()
        except UnicodeDecodeError as error:
            remedy = "Name its encoding with --encoding, or load it with --format binary."
            raise DataError("it is not text in UTF-8", remedy, label(source), error.start) from None
        return source.content

    def _xml(self, source: MemorySource) -> bytes | None:
        """The file as it is, where that parses alone as UTF-8. Otherwise its root, comments and instructions."""
        roots, count, text = list[Any](), 0, source.content
        with closing(self.scan.task(Group((source,), source.size))) as outcomes:
            for outcome in outcomes:
                for reject in outcome.rejects:
                    raise reject.error
                roots, count = roots + outcome.content["#record"].to_pylist(), count + outcome.records
        if count != 1:
            raise DataError(f"it has {count:,} root elements", "Load its records with --record.", label(source))
        if not roots:
            return None
        prolog = prolog_of(text)
        if not (prolog["doctype"] or self.settings.default_namespace):
            is_misplaced = prolog["blank"] not in (b"", codecs.BOM_UTF8)
            is_false = prolog["declaration"] and (is_misplaced or _OTHER_ENCODING.search(prolog["declaration"]))
            return text[prolog.start("before") :].lstrip() if is_false else text
        root: bytes = roots[0].encode()
        if self.settings.default_namespace:
            root = tags.with_default_namespace(root, self.settings.default_namespace)
        return b"\n".join(
            [*_MARKUP.findall(prolog["before"] + prolog["after"]), root, *_after_root(text, prolog.end())]
        )


def _after_root(text: bytes, start: int) -> list[bytes]:
    trailing: list[bytes] = []
    if text.rstrip().endswith((b"-->", b"?>")):
        for found in _MARKUP.finditer(text, start):
            trailing = [*trailing, found[0]] if found[0].startswith((b"<!--", b"<?")) else []
    return trailing
