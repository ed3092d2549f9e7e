"""The part of the scanner that is compiled. It also runs as it stands, a hundred times slower.

Rules for these modules, which setup.py joins into one:
- They import one another relatively, and a top-level name is used once among them all.
- A `Final` constant exists at compile time only, so no other package can import it.
- A dataclass is a C struct.
- A pointer is only ever indexed: uncompiled, it is the buffer or the list itself.
- A `nogil` function cannot raise. It reports through the state and returns FAILED.
"""

from .columns import Column, Matches
from .document import Scanner
from .lines import record_lines
from .spans import Spans
from .survey import Survey

__all__ = ["Column", "Matches", "Scanner", "Spans", "Survey", "record_lines"]
