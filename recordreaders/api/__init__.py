"""The public functions. Each joins a pipeline to an engine."""
