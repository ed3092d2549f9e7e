"""A survey of whole documents, from the heads of the first inputs: what the record is chosen by."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice

import msgspec

from recordreaders.model.job import Job
from recordreaders.model.sizes import KB, MB
from recordreaders.scan.context import Context
from recordreaders.scan.feeder import Feeder
from recordreaders.scan.harvest import Harvester
from recordreaders.scan.survey import Node, SurveyHarvester
from recordreaders.sources.source import Input, Source, each_source, read_range

_HEAD, _SOURCES = 2 * MB, 20


def survey_heads(inputs: Sequence[Input], job: Job) -> tuple[Node, bool]:
    """A node above the roots, and whether each document was seen whole. Bad data is left for the scan to report."""
    limits = msgspec.structs.replace(job.limits, record_size=4 * _HEAD)
    bare = Job(dtd=job.dtd, limits=limits)
    surveyor, tree, is_whole, budget = SurveyHarvester(msgspec.structs.replace(bare, record="/*")), Node(), True, _HEAD
    finder, reader = Feeder(Harvester(bare).program), Feeder(surveyor.program)
    for source in islice(each_source(inputs, job), _SOURCES):
        with closing(source.open()) as text:
            head = bytes(read_range(text, 0, _HEAD))
        # Close whatever is open where the head, or the well-formed part of it, ends.
        status, length = _feed(finder, source, head, len(head) < _HEAD)
        closers = [b"</%s>" % ancestor.name for ancestor in reversed(finder.context().ancestors)]
        _feed(reader, source, head[:length] + b"".join(closers), True)
        tree.absorb(surveyor.finish(surveyor.harvest(reader).content))
        is_whole, budget = is_whole and status == "end", budget - len(head)
        if budget <= 0:
            break
    return tree, is_whole


def _feed(feeder: Feeder, source: Source, data: bytes, is_last: bool) -> tuple[str, int]:
    """The status, and how much was read."""
    feeder.clear()
    feeder.make_room(len(data) + 4 * _HEAD + 64 * KB, Context())
    feeder.enter(source, Context())
    piece = feeder.add_bytes(data, source, 0)
    return feeder.feed(piece, is_last=is_last), feeder.scanner.position - piece.start
