"""TSV in aligned columns, for people to read. Cells are padded and stay separated by tabs; no value is changed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

_LINES_JUDGED = 500
_WIDEST = 100
_NUMBER = re.compile(r"[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class Alignment:
    """Each column's width, and whether it holds numbers, as the first lines show."""

    def __init__(self, lines: list[str]) -> None:
        columns = list(zip_longest(*map(_cells, lines[:_LINES_JUDGED]), fillvalue=""))
        self._widths = [min(max(map(_width, column)), _WIDEST) for column in columns]
        self._are_numbers = [_holds_numbers(column[1:] or column) for column in columns]  # below a header, if any

    def __call__(self, line: str) -> str:
        cells = _cells(line)
        for place, (cell, width, is_number) in enumerate(zip(cells, self._widths, self._are_numbers, strict=False)):
            padding = " " * (width - _width(cell))
            cells[place] = padding + cell if is_number else cell if place == len(cells) - 1 else cell + padding
        return "\t".join(cells) + "\n"


def aligned(lines: Iterable[str]) -> Iterator[str]:
    rest = iter(lines)
    first = list(islice(rest, _LINES_JUDGED))
    return map(Alignment(first), chain(first, rest))


def _cells(line: str) -> list[str]:
    """What a terminal would obey is spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], line.removesuffix("\n").removesuffix("\r")).split("\t")


def _holds_numbers(cells: tuple[str, ...]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return bool(filled) and all(map(_NUMBER.fullmatch, filled))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in cell)
