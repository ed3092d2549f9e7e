"""What a run reports."""

from dataclasses import dataclass, field


@dataclass
class Summary:
    """Always: seen = written + skipped + rejected."""

    seen: int = 0
    written: int = 0
    skipped: int = 0
    rejected: int = 0
    sources: int = 0
    bytes: int = 0  # of the inputs, as stored
    total_bytes: int | None = None
    seconds: float = 0.0
    stage: str = "reading"
    record: str | None = None
    output: str | None = None
    tables: dict[str, int] = field(default_factory=dict)  # rows written, where there are several tables
    unread: dict[str, int] = field(default_factory=dict)  # the records' siblings, by name
    unmatched: dict[str, str | None] = field(default_factory=dict)  # fields that never matched, with a likely path
    nulled: dict[str, int] = field(default_factory=dict)  # values that a field made null
    changes: dict[str, int] = field(default_factory=dict)  # bad bytes replaced or dropped
    notes: list[str] = field(default_factory=list)
