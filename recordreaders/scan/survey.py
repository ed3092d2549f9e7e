"""What the records hold: a tree of their paths, with counts and the types that fit every value."""

from dataclasses import dataclass, field
from typing import Any

from recordreaders.model.job import Job
from recordreaders.scan.feeder import Feeder
from recordreaders.scan.harvest import Crop, Harvester
from recordreaders.scan.native import core

# Paths inside mixed content become no columns, so there may be many more paths than columns.
PATHS_PER_COLUMN = 10
_EXAMPLES = 3

Key = tuple[bool, str, str]  # whether it is an attribute, its namespace, and its local name


@dataclass
class Node:
    """One path. The root stands above the records."""

    name: str = ""  # as first written, with its prefix
    uri: str = ""
    is_attribute: bool = False
    count: int = 0
    parents: int = 0  # how many of the parent's elements have it
    values: int = 0  # texts that are not empty, in elements without children
    blanks: int = 0  # those of them that are blank space
    nils: int = 0
    text_bytes: int = 0
    has_children: bool = False
    is_mixed: bool = False
    candidates: set[str] | None = None  # the types that print each value back; None before the first value
    whole_digits: int = 0
    scale: int = 0
    examples: list[str] = field(default_factory=list)
    below: dict[Key, "Node"] = field(default_factory=dict)  # in the order of first appearance

    @property
    def local(self) -> str:
        return self.name.rpartition(":")[2]

    @property
    def key(self) -> Key:
        return self.is_attribute, self.uri, self.local

    @property
    def repeats(self) -> bool:
        return self.count > self.parents

    @property
    def has_text(self) -> bool:
        """In an element that holds children elsewhere, blank space alone is layout."""
        return self.values > (self.blanks if self.has_children else 0)

    @property
    def attributes(self) -> list["Node"]:
        return [node for node in self.below.values() if node.is_attribute]

    @property
    def children(self) -> list["Node"]:
        return [node for node in self.below.values() if not node.is_attribute]

    @property
    def size(self) -> int:
        """About how many bytes of XML it stands for."""
        own = self.text_bytes + self.count * (len(self.name) * (1 if self.is_attribute else 2) + 4)
        return own + sum(node.size for node in self.below.values())

    @property
    def path_count(self) -> int:
        return 1 + sum(node.path_count for node in self.below.values())

    def absorb(self, later: "Node") -> None:
        """Add what was seen further on. `later` is left as it is."""
        if self.candidates is None:
            self.candidates, self.scale = later.candidates, later.scale
        elif later.candidates is not None:
            self.candidates = (self.candidates & later.candidates) - (
                {"decimal"} if self.scale != later.scale else set()
            )
        self.count, self.parents = self.count + later.count, self.parents + later.parents
        self.values, self.blanks = self.values + later.values, self.blanks + later.blanks
        self.nils += later.nils
        self.text_bytes, self.whole_digits = (
            self.text_bytes + later.text_bytes,
            max(self.whole_digits, later.whole_digits),
        )
        self.has_children, self.is_mixed = self.has_children or later.has_children, self.is_mixed or later.is_mixed
        self.examples = (self.examples + later.examples)[:_EXAMPLES]
        for key, node in later.below.items():
            if key not in self.below:
                self.below[key] = Node(node.name, node.uri, node.is_attribute)
            self.below[key].absorb(node)


class SurveyHarvester(Harvester):
    """A task's last outcome has its `Node`. So has any outcome once there are too many paths, to end the run soon."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.program.capture_everything()
        self._most_paths = job.limits.columns * PATHS_PER_COLUMN
        self.start()

    def start(self) -> None:
        self._tree = Node()
        self._survey: tuple[object, core.Survey] | None = None

    def harvest(self, feeder: Feeder) -> Crop:
        if self._survey is None or self._survey[0] is not feeder.scanner:
            self._collect()
            self._survey = feeder.scanner, core.Survey(feeder.scanner, self._most_paths, self.job.limits.inferred_depth)
        self._survey[1].add_batch()
        return Crop(self.finish(None) if self._survey[1].count > self._most_paths else None)

    def finish(self, content: Any) -> Node:
        self._collect()
        tree, self._tree = content or self._tree, Node()
        return tree

    def _collect(self) -> None:
        if self._survey is None:
            return
        nodes = [Node()]
        for found in self._survey[1].results():
            parent = nodes[found.pop("parent")]
            found["candidates"] = found["candidates"] if found["values"] else None
            nodes.append(Node(**found))
            parent.below[nodes[-1].key] = nodes[-1]
        if self._tree.below:
            self._tree.absorb(nodes[0])
        else:
            self._tree = nodes[0]
        self._survey = None
