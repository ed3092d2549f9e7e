"""The peer of jobs/hackernews.py: an ordinary mrjob job that parses one record a line with lxml."""

from datetime import datetime
from html.entities import codepoint2name

from lxml import etree
from mrjob.job import MRJob
from mrjob.protocol import BytesValueProtocol

ASCII = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ('"', "&quot;"), ("'", "&apos;"), ("\\", "&#x5C;")]
ASCII += [(char, f"&#{ord(char)};") for char in "\t\n\r\x7f"]
NAMES = {code: f"&{name};" for code, name in codepoint2name.items() if code > 127}


def encode(text):
    if not text:
        return ""
    for char, entity in ASCII:
        text = text.replace(char, entity)
    return text if text.isascii() else text.translate(NAMES).encode("ascii", "xmlcharrefreplace").decode()


class PlainHackernews(MRJob):
    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol

    def mapper(self, _, line):
        row = {child.tag: child.text for child in etree.fromstring(line)}
        time = row.get("Timestamp")
        cells = ["hackernews_comment", *(encode(row.get(tag)) for tag in ("Username", "Url", "Title", "Text"))]
        cells.append(datetime.fromisoformat(time).strftime("%Y%m%d%H%M%S") if time else "")
        cells += [row.get(tag) or "" for tag in ("ID", "Points", "CommentCount", "Type")]
        yield None, "\t".join(cells).encode()


if __name__ == "__main__":
    PlainHackernews.run()
