"""Runs streaming jobs under mrjob. Mappers get descriptions of splits as their lines, and read those themselves."""
