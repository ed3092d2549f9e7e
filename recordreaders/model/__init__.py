"""What to read: jobs, their fields, paths and types."""
