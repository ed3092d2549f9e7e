"""The scanner: bytes in; rows, records or a survey out. Nothing here reads or writes a file."""
