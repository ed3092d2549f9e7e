"""The tables of a store in PostgreSQL. A blank line ends each statement."""

from recordreaders.stores.database import FORMAT_VERSION

_BY_A_USER = "WHEN (coalesce(current_setting('recordreaders.writer', true), '') = '')"
_TRIGGER = "RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT"
# Text and not xml, which would parse each document once more; MAIN keeps most documents in their rows.
LAYOUT = f"""
CREATE SEQUENCE store_versions

CREATE TABLE documents (
    uri text COLLATE "C" CONSTRAINT documents_uri PRIMARY KEY,
    format text NOT NULL DEFAULT 'xml',
    collections text[] COLLATE "C" NOT NULL DEFAULT '{{}}',
    permissions json NOT NULL DEFAULT '[]',
    properties text,
    quality integer NOT NULL DEFAULT 0,
    extras json,
    created bigint NOT NULL DEFAULT nextval('store_versions'),
    version bigint NOT NULL DEFAULT nextval('store_versions'),
    source text,
    record bigint,
    size bigint,
    content_hash bytea,
    content text,
    bytes bytea
)

ALTER TABLE documents ALTER content SET STORAGE MAIN

DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
        EXECUTE 'ALTER TABLE documents ALTER content SET COMPRESSION lz4, ALTER bytes SET COMPRESSION lz4';
    END IF;
END $$

CREATE INDEX documents_collections ON documents USING gin (collections)

CREATE TABLE store_format AS SELECT {FORMAT_VERSION} AS version

CREATE TABLE store_writes (
    version bigint PRIMARY KEY DEFAULT nextval('store_versions'),
    writer text NOT NULL,
    added bigint NOT NULL,
    changed bigint NOT NULL,
    time timestamptz NOT NULL DEFAULT now()
)

CREATE TABLE store_progress (run text, step text COLLATE "C", state text NOT NULL, PRIMARY KEY (run, step))

CREATE TABLE store_marks (
    run text COLLATE "C", uri text COLLATE "C", source text, record bigint, content_hash bytea
)

CREATE INDEX store_marks_uri ON store_marks USING hash (uri)

CREATE FUNCTION store_renew() {_TRIGGER} AS $$ BEGIN
    new.version := nextval('store_versions'); new.size := NULL; new.content_hash := NULL;
    RETURN new;
END $$

CREATE FUNCTION store_count() {_TRIGGER} AS $$ BEGIN
    INSERT INTO store_writes (writer, added, changed) VALUES ('', (tg_op = 'INSERT')::int, (tg_op <> 'INSERT')::int);
    RETURN NULL;
END $$

CREATE TRIGGER documents_updated BEFORE UPDATE ON documents
FOR EACH ROW {_BY_A_USER} EXECUTE FUNCTION store_renew()

CREATE TRIGGER documents_written AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON documents
{_BY_A_USER} EXECUTE FUNCTION store_count()
"""
