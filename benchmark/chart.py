"""Draws the results of races as bars, in SVG."""

from html import escape
from pathlib import Path

from benchmark.harness import Result

_WIDTH, _LEFT, _LONGEST, _TOP, _ROW, _BAR = 720, 90, 500, 62, 40, 14
_OURS, _PEER = "#1f6feb", "#9aa4af"


def draw(results: list[Result], title: str, peer: str, path: Path) -> None:
    """All results have one unit."""
    scale, height = _LONGEST / max(max(one.ours, one.peer) for one in results), _TOP + _ROW * len(results)
    parts = [f'<rect width="{_WIDTH}" height="{height}" fill="white"/>', _text(10, 22, title, 'font-weight="bold"')]
    for left, colour, name in ((_LEFT, _OURS, "recordreaders"), (_LEFT + 130, _PEER, peer)):
        parts += [_bar(left, 34, _BAR, colour), _text(left + _BAR + 6, 46, name)]
    for number, one in enumerate(results):
        top, ratio = _TOP + _ROW * number, f", {one.ours / one.peer:.1f}x"
        parts.append(_text(_LEFT - 8, top + _BAR + 4, one.name, 'text-anchor="end"'))
        for at, rate, colour, remark in ((top, one.ours, _OURS, ratio), (top + _BAR + 1, one.peer, _PEER, "")):
            label = f"{rate:,.0f} {one.unit}/s{remark}"
            parts += [_bar(_LEFT, at, rate * scale, colour), _text(_LEFT + rate * scale + 6, at + 12, label)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"'
    path.write_text("\n".join([f'{head} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"]), "utf-8")


def _bar(left: float, top: float, width: float, colour: str) -> str:
    return f'<rect x="{left}" y="{top}" width="{width:.0f}" height="{_BAR}" fill="{colour}"/>'


def _text(left: float, top: float, words: str, style: str = "") -> str:
    return f'<text x="{left:.0f}" y="{top}" {style}>{escape(words)}</text>'
