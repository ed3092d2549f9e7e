"""Load: records, or whole files, to documents in a database."""
