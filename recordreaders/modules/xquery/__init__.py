"""Corb's modules on Saxon, which has no updates and cannot call Python: each update becomes a value."""
