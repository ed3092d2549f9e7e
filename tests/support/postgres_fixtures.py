import sqlite3
from contextlib import closing

import pytest

from support.needs import missing


@pytest.fixture(scope="session")
def postgres_server():
    """One for each test process, so a test may `stop` it if it `start`s it again."""
    from benchmark.postgres_server import Server, programs

    if not programs():
        missing("PostgreSQL's server is not installed")
    with Server(is_durable=False) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    return postgres_server.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """Runs a test on a SQLite file that is not there yet, and again on an empty PostgreSQL database."""
    return str(tmp_path / "test.db") if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture(scope="session")
def sql():
    """Runs a statement on either kind of database, commits, and returns the rows."""

    def sql(database, statement):
        import psycopg

        connect = psycopg.connect if "://" in str(database) else sqlite3.connect
        with closing(connect(database)) as connection:
            cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else []
            connection.commit()
        return rows

    return sql
