"""Edits per contributor, from a MediaWiki dump.

python jobs/wikipedia_contributors.py pages-meta-history.xml.bz2
python jobs/wikipedia_contributors.py -r emr -c conf/mrjob.conf s3://dumps/history.xml.bz2 -o s3://tables/edits/
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from recordreaders import At, StreamingJob, launch


@dataclass
class Revision:
    username: Annotated[str | None, At("contributor/username")]
    address: Annotated[str | None, At("contributor/ip")]
    time: Annotated[datetime, At("timestamp", type="timestamptz")]


@dataclass
class Contributor:
    name: str
    edits: int
    first_edit: Annotated[datetime, At(".", type="timestamptz")]
    last_edit: Annotated[datetime, At(".", type="timestamptz")]


class WikipediaContributors(StreamingJob):
    """Counts each contributor's edits."""

    record = "revision"
    struct = Revision
    key = "name"
    format = "wukong"

    def map(self, revision: Revision) -> Iterator[Contributor]:
        if name := revision.username or revision.address:
            yield Contributor(name, 1, revision.time, revision.time)
        if not revision.username:
            self.count("anonymous edits" if revision.address else "edits by hidden contributors")

    def reduce(self, name: str, shares: Iterator[Contributor]) -> Iterator[Contributor]:
        total = next(shares)
        for share in shares:
            total.edits += share.edits
            total.first_edit = min(total.first_edit, share.first_edit)
            total.last_edit = max(total.last_edit, share.last_edit)
        yield total

    combine = reduce


if __name__ == "__main__":
    launch(WikipediaContributors)
