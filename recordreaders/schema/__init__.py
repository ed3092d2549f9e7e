"""From a survey to a schema, and from a nested schema to linked tables."""
