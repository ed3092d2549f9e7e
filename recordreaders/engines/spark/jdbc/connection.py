"""The driver's own connection, for what Spark's writer cannot do: it goes through the session's JVM."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.types import DataType

from recordreaders.engines.spark.session import cause_of
from recordreaders.errors import JobError, StorageError
from recordreaders.sinks.sql.addresses import without_password

_USER, _PASSWORD = "RECORDREADERS_JDBC_USER", "RECORDREADERS_JDBC_PASSWORD"


class StoredColumn(NamedTuple):
    name: str
    type_name: str
    type_code: int  # of java.sql.Types
    precision: int
    scale: int


class Connection:
    def __init__(self, session: SparkSession, url: str) -> None:
        self.session, self.url, self.shown = session, url, without_password(url)
        self.product = url.split(":")[1]
        self._jvm = cast(Any, session.sparkContext)._jvm
        self._credentials = _credentials(self.product)
        with self.explained(f"Check the address, {_USER}, and {_PASSWORD} or {_PASSWORD}_FILE."):
            driver, properties = self._driver(), self._jvm.java.util.Properties()
            for name, value in self._credentials.items():
                properties.setProperty(name, value)
            self._driver_class, self._java = driver.getClass().getName(), driver.connect(url, properties)
            self._dialect = self._jvm.org.apache.spark.sql.jdbc.JdbcDialects.get(url)
            about = self._java.getMetaData()
            self._quote, self.longest_name = about.getIdentifierQuoteString(), about.getMaxColumnNameLength() or 128
            self._fold = (
                str.upper
                if about.storesUpperCaseIdentifiers()
                else str.lower
                if about.storesLowerCaseIdentifiers()
                else str
            )

    def _driver(self) -> Any:
        """DriverManager does not see the jars that were given to Spark."""
        loader = self._jvm.org.apache.spark.util.Utils.getContextOrSparkClassLoader()
        drivers = self._jvm.java.util.ServiceLoader.load(self._jvm.java.lang.Class.forName("java.sql.Driver"), loader)
        for driver in drivers.iterator():
            if driver.acceptsURL(self.url):
                return driver
        raise JobError(f"no JDBC driver takes {self.shown}", "Check it, and run: spark-submit --jars DRIVER.jar ...")

    @property
    def options(self) -> dict[str, str]:
        """For Spark's reader and writer, which hide `url` and `password` in their plans and logs."""
        quick = {"reWriteBatchedInserts": "true"} if self.product == "postgresql" else {}
        return {"url": self.url, "driver": self._driver_class, **self._credentials, **quick}

    @contextmanager
    def explained(self, remedy: str = "Correct that, and run again.") -> Iterator[None]:
        try:
            yield
        except (Py4JError, PySparkException) as error:
            cause = cause_of(error).replace(self.url, self.shown)
            if password := self._credentials.get("password"):
                cause = cause.replace(password, "***")
            raise StorageError(f"{self.shown}: {cause}", remedy) from None

    def quoted(self, *names: str) -> str:
        return ".".join(self._quote + name.replace(self._quote, self._quote * 2) + self._quote for name in names)

    def folded(self, name: str) -> str:
        """What the name means where it stands without quotes, if it can."""
        return self._fold(name) if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else name

    def type_for(self, kind: DataType) -> str:
        java_kind = self._jvm.org.apache.spark.sql.types.DataType.fromJson(kind.json())
        utilities = self._jvm.org.apache.spark.sql.execution.datasources.jdbc.JdbcUtils
        return str(utilities.getJdbcType(java_kind, self._dialect).databaseTypeDefinition())

    def execute(self, statement: str) -> int:
        """Returns how many rows it has changed."""
        with self.explained(), closing(self._java.createStatement()) as running:
            return int(running.executeUpdate(statement))

    def query(self, statement: str, *parameters: str) -> list[tuple[str, ...]]:
        """For small results. Each value is text, or None."""
        with self.explained(), closing(self._java.prepareStatement(statement)) as running:
            for place, parameter in enumerate(parameters, 1):
                running.setString(place, parameter)
            result, rows = running.executeQuery(), []
            places = range(1, result.getMetaData().getColumnCount() + 1)
            while result.next():
                rows.append(tuple(result.getString(place) for place in places))
            return rows

    def columns(self, *names: str) -> list[StoredColumn] | None:
        """Of a table, which may follow its schema. None if there is no such table. Not for use in a transaction."""
        if self.product == "derby":  # which refuses to select a column of XML
            return self._listed_columns(*(self._java.getSchema(), *names)[-2:]) or None
        with suppress(Py4JError), closing(self._java.createStatement()) as running:
            about = running.executeQuery(f"SELECT * FROM {self.quoted(*names)} WHERE 1 = 0").getMetaData()
            facts = (
                about.getColumnName,
                about.getColumnTypeName,
                about.getColumnType,
                about.getPrecision,
                about.getScale,
            )
            return [StoredColumn(*(fact(place + 1) for fact in facts)) for place in range(about.getColumnCount())]
        return None

    def _listed_columns(self, schema: str, table: str) -> list[StoredColumn]:
        found = []
        with self.explained(), closing(self._java.getMetaData().getColumns(None, schema, table, None)) as row:
            while row.next():
                if (row.getString("TABLE_SCHEM"), row.getString("TABLE_NAME")) == (schema, table):  # not as patterns
                    numbers = map(row.getInt, ("DATA_TYPE", "COLUMN_SIZE", "DECIMAL_DIGITS"))
                    found.append(StoredColumn(row.getString("COLUMN_NAME"), row.getString("TYPE_NAME"), *numbers))
        return found

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.explained():
            self._java.setAutoCommit(False)
            try:
                yield
                self._java.commit()
            finally:
                with suppress(Py4JError):
                    self._java.rollback()
                    self._java.setAutoCommit(True)

    def close(self) -> None:
        with suppress(Py4JError):
            self._java.close()


def _credentials(product: str) -> dict[str, str]:
    password = os.environ.get(_PASSWORD) or (os.environ.get("PGPASSWORD") if product == "postgresql" else None)
    if path := os.environ.get(f"{_PASSWORD}_FILE"):
        try:
            password = Path(path).read_text("utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            reason = getattr(error, "strerror", "it is not in UTF-8")
            raise JobError(f"the password in {path} cannot be read: {reason}", f"Correct {_PASSWORD}_FILE.") from None
    return {name: value for name, value in (("user", os.environ.get(_USER)), ("password", password)) if value}
