"""Fills in what a job leaves open, its record or its fields, from a survey of the input."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace

import msgspec

from recordreaders.model.job import Field, Job
from recordreaders.model.paths import MEMBER, OFFSET, SOURCE
from recordreaders.model.sizes import MB
from recordreaders.pipelines.reading import Reading, Setting
from recordreaders.pipelines.sampling import survey_heads
from recordreaders.pipelines.summary import Summary
from recordreaders.scan.survey import PATHS_PER_COLUMN, Node, SurveyHarvester
from recordreaders.schema import finding
from recordreaders.schema.inference import can_hold, infer_fields, merged, too_many_columns
from recordreaders.schema.names import Names
from recordreaders.sources.spool import SpooledInput

_SURVEY_SPLIT, _SAMPLE_SPLIT = 32 * MB, 2 * MB
_PROVENANCE = {
    "_source": Field(path=SOURCE),
    "_member": Field(path=MEMBER),
    "_offset": Field(path=OFFSET, type="int64"),
}


@dataclass
class Surveyed:
    job: Job  # complete
    kinds: list[Node]  # of the records
    left_out: list[Node]  # their siblings, where the record was found
    summary: Summary
    is_whole: bool


@contextmanager
def completed(
    job: Job, setting: Setting, earlier: Mapping[str, Job] | None = None
) -> Iterator[tuple[dict[str, Job], Setting, list[str]]]:
    """A job with a record and fields for each table, the setting to run them in, and notes on what was chosen.

    `earlier` has, by table, the jobs that wrote an output which is added to. Their fields are kept where they suffice.
    """
    jobs, notes = job.by_table(), []
    unfinished = {name: one for name, one in jobs.items() if not (one.record and one.fields)}
    with rereadable(setting) if unfinished else nullcontext(setting) as setting:
        for name, one in unfinished.items():
            # With a limit, and no record skipped, the records that are written are the first.
            surveyed = survey(one, setting, None if one.where else setting.policy.limit)
            jobs[name], before = surveyed.job, (earlier or {}).get(name)
            if before and not one.fields and can_hold(before.fields, before.namespaces, merged(surveyed.kinds)):
                kept = {key: field for key, field in before.fields.items() if field not in _PROVENANCE.values()}
                if len(surveyed.kinds) < 2 or Field(path="local-name()") in kept.values():
                    jobs[name] = msgspec.structs.replace(surveyed.job, fields=kept, namespaces=before.namespaces)
            if not one.record:
                notes.append(f"the record was found to be {surveyed.job.record}; --record chooses another")
        yield {name: with_provenance(one) for name, one in jobs.items()}, setting, notes


def with_provenance(job: Job) -> Job:
    names = Names(job.fields)
    added = {names.claim(name): field for name, field in _PROVENANCE.items() if job.with_source}
    return msgspec.structs.replace(job, fields=job.fields | added, with_source=False)


@contextmanager
def rereadable(setting: Setting) -> Iterator[Setting]:
    with ExitStack() as stack:
        inputs = [
            one if one.can_be_reread else stack.enter_context(closing(SpooledInput(one))) for one in setting.inputs
        ]
        try:
            yield replace(setting, inputs=inputs)
        finally:
            setting.engine.settle()


def survey(job: Job, setting: Setting, least_records: int | None = None, least_bytes: int = 0) -> Surveyed:
    """Of the whole input; or, given `least_records`, of a head that has so many records and bytes."""
    container = None if job.record else finding.find_container(*survey_heads(setting.inputs, job))
    while True:
        reading = _reading(
            job if container is None else msgspec.structs.replace(job, record=_children_of(container)),
            setting,
            least_records,
        )
        tree, kinds, is_whole = Node(), [], True
        with closing(reading.outcomes(split_size=_SURVEY_SPLIT)) as outcomes:
            for _, outcome in outcomes:
                if outcome.content is None:
                    continue
                tree.absorb(outcome.content)
                surveyed_bytes = max(tree.size, reading.summary.bytes)
                if tree.path_count > job.limits.columns * PATHS_PER_COLUMN and not job.fields:
                    raise too_many_columns(job)
                kinds = finding.choose_kinds(tree.children, _count(reading, container)) if container else tree.children
                has_enough = least_records is not None and sum(kind.count for kind in kinds) >= least_records
                if has_enough and surveyed_bytes >= least_bytes and not _is_last(reading):
                    is_whole = False
                    break
        # The head may have lain within one record, and shown its parts as the records.
        if not container or len(container) == 1 or _count(reading, container) <= _count(reading, container[:-1]):
            break
        container = container[:-1]
    if container is not None:
        job = msgspec.structs.replace(job, record=finding.spell_record(container, kinds, tree.children))
    left_out = [node for node in tree.children if not any(node is kind for kind in kinds)]
    return Surveyed(job if job.fields else infer_fields(job, kinds), kinds, left_out, reading.summary, is_whole)


def _children_of(container: list[str]) -> str:
    """Under a root of any name, because the inputs need not agree on it."""
    return "/".join(["", *["*"] * bool(container), *container[1:], "*"])


def _reading(job: Job, setting: Setting, least_records: int | None) -> Reading:
    """Bad records are passed over here if the run sets them aside; the run itself writes them down."""
    policy = replace(setting.policy, rejects=setting.policy.rejects and os.devnull, max_rejects=None, limit=None)
    # A head ends at a split's end, and must not depend on the user's size for those.
    split_size = setting.split_size if least_records is None else _SAMPLE_SPLIT
    bare = msgspec.structs.replace(job, fields={}, where=None)
    reading = Reading({"": bare}, SurveyHarvester, replace(setting, policy=policy, split_size=split_size))
    reading.summary.stage = "surveying"
    return reading


def _count(reading: Reading, container: list[str]) -> int:
    """How many elements there are at the end of this path."""
    wanted = container[-1].encode() if len(container) > 1 else None
    return sum(
        count
        for (parent, name, is_record), count in reading.ledger.element_counts.items()
        if not is_record and (name.rpartition(b":")[2] == wanted if wanted else not parent)
    )


def _is_last(reading: Reading) -> bool:
    return reading.summary.bytes == reading.summary.total_bytes
