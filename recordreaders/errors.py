"""All that the library raises. A message says what is wrong and where, and its second line what to do."""

from collections.abc import Iterable


class Error(Exception):
    """The base of the library's errors."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy

    def __str__(self) -> str:
        return f"{self.problem}\n  {self.remedy}" if self.remedy else self.problem


class JobError(Error):
    """The job, or an option, is wrong."""


class StorageError(Error):
    """An input or an output cannot be read or written."""


class DataError(Error):
    """An input holds something that cannot be read. `offset` counts bytes of the source's text in UTF-8."""

    def __init__(
        self, reason: str, remedy: str = "", source: str = "", offset: int | None = None, line: int | None = None
    ) -> None:
        place = "" if offset is None else f", byte {offset}" if line is None else f", line {line} (byte {offset})"
        super().__init__(f"{source}{place}: {reason}" if source else reason, remedy)
        self.args = (reason, remedy, source, offset, line)
        self.reason, self.source, self.offset, self.line = reason, source, offset, line


def suggest(word: str, choices: Iterable[str]) -> str:
    """A remedy for a word that is none of `choices`."""
    import difflib

    choices = list(choices)
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f'Did you mean "{by_lower[close[0]]}"?' if close else f"Use one of: {', '.join(choices)}."


def missing_extra(what: str, extra: str) -> JobError:
    return JobError(f"{what} needs a package that is not installed", f'Run: pip install "recordreaders[{extra}]"')


def quoted(text: str, limit: int = 80) -> str:
    """Users' text for a message: short, and with nothing in it that a terminal would obey."""
    shown = text if len(text) <= limit else f"{text[:limit]}..."
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown) + '"'
