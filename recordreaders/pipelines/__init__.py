"""Each pipeline is written once, as plan, task and commit. It never learns which engine runs its tasks."""
