"""Plans work as keyed tasks, runs them and keeps their results."""
