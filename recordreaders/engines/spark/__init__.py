"""Spark: the engine, DataFrames of rows, and JDBC."""
