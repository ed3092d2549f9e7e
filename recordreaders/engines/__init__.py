"""Who runs the tasks. An engine only schedules them."""
