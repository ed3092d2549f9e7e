"""Each file, or member of an archive, as one document."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from recordreaders.errors import DataError
from recordreaders.pipelines import joining
from recordreaders.pipelines.loading import tags
from recordreaders.pipelines.loading.naming import is_nameless, naming_for
from recordreaders.pipelines.loading.records import Item, Items
from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Group, Outcome, Reject, Task
from recordreaders.sources.memory import MemorySource, in_memory
from recordreaders.sources.prolog import MISCELLANY, prolog_of
from recordreaders.sources.source import Source, each_source, label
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
        sources = (in_memory(source, job.limits.record_size) for source in each_source(task.members, job))
        for run in joining.runs_of(sources, job):
            outcome = Outcome(content=Items(), records=len(run), sources=len(run), matched=set(job.fields))
            for row, root in enumerate(self._roots(run)):
                self._take(run[row], root, row, outcome)
            yield outcome
        yield Outcome(is_last=True)

    def _roots(self, run: list[Source]) -> Sequence[bytes | None]:
        """None for those that must be scanned alone. A bad file takes few others with it."""
        if len(run) < joining.FEWEST_SOURCES or self.settings.format != "xml" or self.scan.jobs[0].where is not None:
            return [None] * len(run)
        half = len(run) // 2
        return self.scan.roots(run) or [*self._roots(run[:half]), *self._roots(run[half:])]

    def _take(self, source: MemorySource, root: bytes | None, row: int, outcome: Outcome) -> None:
        outcome.stored_bytes += source.stored_size
        if source.changes:
            outcome.changes.update(source.changes)
        naming = naming_for(self.settings, source.name, False, self.started)
        name = naming.id_of_file(source.member or ("1" if is_nameless(source.name) else source.name))
        try:
            if not (uri := naming.uri(name)):
                raise DataError("nothing is left of its name for an id", "Change --strip-id.", label(source))
            content = self._xml(source, root) if self.settings.format == "xml" else self._verbatim(source)
        except DataError as error:
            outcome.rejects.append(Reject(error, source.content, source.size, row, "value"))
            return
        if content is not None:
            document = Document(uri, content, naming.metadata, 0, naming.source)
            outcome.content.append(Item(document, name, naming, source.member, 0, row))

    def _verbatim(self, source: MemorySource) -> bytes:
        try:
            self.settings.format == "binary" or source.content.decode()
        except UnicodeDecodeError as error:
            remedy = "Name its encoding with --encoding, or load it with --format binary."
            raise DataError("it is not text in UTF-8", remedy, label(source), error.start) from None
        return source.content

    def _root(self, source: MemorySource) -> bytes | None:
        """None if `where` skips it."""
        roots, count = list[str](), 0
        with closing(self.scan.task(Group((source,), source.size))) as outcomes:
            for outcome in outcomes:
                for reject in outcome.rejects:
                    raise reject.error
                roots, count = roots + outcome.content["#record"].to_pylist(), count + outcome.records
        if count != 1:
            raise DataError(f"it has {count:,} root elements", "Load its records with --record.", label(source))
        return roots[0].encode() if roots else None

    def _xml(self, source: MemorySource, root: bytes | None) -> bytes | None:
        """The file as it is, where that parses alone as UTF-8. Otherwise its root, comments and instructions."""
        if not (root := root or self._root(source)):
            return None
        text = source.content
        prolog = prolog_of(text)
        if not (prolog["doctype"] or self.settings.default_namespace):
            is_misplaced = prolog["blank"] not in (b"", codecs.BOM_UTF8)
            is_false = prolog["declaration"] and (is_misplaced or _OTHER_ENCODING.search(prolog["declaration"]))
            return text[prolog.start("before") :].lstrip() if is_false else text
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
