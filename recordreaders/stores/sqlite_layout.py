"""The tables of a store in SQLite. A blank line ends each statement."""

from recordreaders.stores.columns import METADATA_COLUMNS
from recordreaders.stores.database import FORMAT_VERSION

_BY_A_USER = "ON documents WHEN NOT (SELECT is_writing FROM store_format) BEGIN"
NOTE_WRITE = "INSERT INTO store_writes (writer, added, changed) VALUES"
_RENEW = "UPDATE documents SET size = NULL, content_hash = NULL, version = last_insert_rowid()"
# The content comes last, so that the other columns can be read without it.
LAYOUT = f"""
CREATE TABLE documents (
    uri text NOT NULL PRIMARY KEY,
    format text NOT NULL DEFAULT 'xml',
    collections text NOT NULL DEFAULT '[]',
    permissions text NOT NULL DEFAULT '[]',
    properties text,
    quality integer NOT NULL DEFAULT 0,
    extras text,
    created integer NOT NULL DEFAULT 0,
    version integer NOT NULL DEFAULT 0,
    source text,
    record integer,
    size integer,
    content_hash blob,
    content text,
    bytes blob
)

CREATE INDEX documents_collections ON documents (uri, collections)

CREATE TABLE store_format (version integer NOT NULL, is_writing integer NOT NULL)

INSERT INTO store_format VALUES ({FORMAT_VERSION}, 0)

CREATE TABLE store_writes (
    version integer PRIMARY KEY AUTOINCREMENT,
    writer text NOT NULL,
    added integer NOT NULL,
    changed integer NOT NULL,
    time text NOT NULL DEFAULT CURRENT_TIMESTAMP
)

CREATE TABLE store_progress (run text NOT NULL, step text NOT NULL, state text NOT NULL, PRIMARY KEY (run, step))

CREATE TABLE store_marks (
    run text, uri text, source text, record integer, content_hash blob, PRIMARY KEY (run, uri)
) WITHOUT ROWID

CREATE TRIGGER documents_inserted AFTER INSERT {_BY_A_USER}
    {NOTE_WRITE} ('', 1, 0);
    {_RENEW}, created = last_insert_rowid() WHERE rowid = new.rowid;
END

CREATE TRIGGER documents_updated AFTER UPDATE OF uri, {", ".join(METADATA_COLUMNS)}, content, bytes {_BY_A_USER}
    {NOTE_WRITE} ('', 0, 1);
    {_RENEW} WHERE rowid = new.rowid;
END

CREATE TRIGGER documents_deleted AFTER DELETE {_BY_A_USER}
    {NOTE_WRITE} ('', 0, 1);
END
"""
