"""How users name a database, and how that name is shown."""

import re

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def is_postgres(address: str) -> bool:
    return address.startswith(("postgresql://", "postgres://"))


def is_database(address: str) -> bool:
    return is_postgres(address) or ("://" not in address and address.lower().endswith(SQLITE_SUFFIXES))


def without_password(address: str) -> str:
    """For messages and reports. Also for a URL that is wrong, or is JDBC's."""
    if ":" not in address:
        return address
    address = re.sub(r"(?i)(password=)[^&]*", r"\1***", address)
    return re.sub(r"(?s)(://[^:/]*:).*@", r"\1***@", address)
