"""Hacker News stories and comments, as Wukong's TSV.

python jobs/hackernews.py hn.xml                       on this machine's cores
python jobs/hackernews.py -r local hn.xml.bz2          under mrjob: inline, local, spark, hadoop or emr
spark-submit jobs/hackernews.py --engine spark hn.xml -o comments/ --format parquet
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from recordreaders import At, StreamingJob, launch


@dataclass
class HackernewsComment:
    username: Annotated[str | None, At("Username")]
    url: Annotated[str | None, At("Url")]
    title: Annotated[str | None, At("Title")]
    text: Annotated[str | None, At("Text")]
    timestamp: Annotated[datetime | None, At("Timestamp")]
    comment_id: Annotated[int | None, At("ID")]
    points: Annotated[int | None, At("Points")]
    comment_count: Annotated[int | None, At("CommentCount")]
    type: Annotated[int | None, At("Type")]


class Hackernews(StreamingJob):
    """A line for each <row>. To change or drop some, add a method: map(self, comment)."""

    record = "row"
    struct = HackernewsComment
    format = "wukong"


if __name__ == "__main__":
    launch(Hackernews)
