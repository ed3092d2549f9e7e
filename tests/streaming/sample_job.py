"""A job whose functions misbehave on request, for the tests to run everywhere."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from recordreaders import At, StreamingJob, launch


@dataclass
class Item:
    id: Annotated[int, At("@id")]
    text: Annotated[str, At(".")]


@dataclass
class Word:
    item: int
    word: str


@dataclass
class XMLTally:
    words: int


class Words(StreamingJob):
    record = "item"
    struct = Item
    format = "wukong"

    def map(self, item: Item) -> Iterator[Word | XMLTally]:
        print("this is no row")
        for word in item.text.split():
            yield Word(item.id, {}[word] if word == "boom" else word)
        if item.text:
            self.count("items, with words")
            yield XMLTally(len(item.text.split()))


if __name__ == "__main__":
    launch(Words)
