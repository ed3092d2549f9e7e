"""Databases: connections to them, and typed tables in them."""
