"""Gives each element that has a Year an attribute iso8601. A missing month or day is 1.

recordreaders reprocess documents.db jobs/medline_iso8601.py
"""

from datetime import date

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()


def process(document):
    for year in document.root.iter("Year"):
        dated = year.getparent()
        if dated is None or dated.get("iso8601") is not None:
            continue
        parts = {child.tag: (child.text or "").strip() for child in reversed(dated)}
        month, day = parts.get("Month") or 1, parts.get("Day") or 1
        month = MONTHS.index(month) + 1 if month in MONTHS else int(month)
        dated.set("iso8601", date(int(parts["Year"]), month, int(day)).isoformat())
