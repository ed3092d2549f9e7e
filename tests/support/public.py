import csv


def public_entries(folder, collection=""):
    """The path, record and count of each well-formed public file."""
    with (folder / "SOURCES.tsv").open(encoding="utf-8") as listing:
        entries = [entry for entry in csv.DictReader(listing, delimiter="\t") if entry["path"].startswith(collection)]
    readable = [entry for entry in entries if entry["record_element"] and "REJECTS" not in entry["peculiarities"]]
    assert readable
    return [(folder / entry["path"], entry["record_element"], int(entry["record_count"])) for entry in readable]
