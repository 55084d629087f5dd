"""The options of `action` that only this task has."""
