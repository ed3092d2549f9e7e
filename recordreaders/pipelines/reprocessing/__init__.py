"""Reprocess: a module applied to each chosen document, in place and exactly once, or from a source to a target."""
