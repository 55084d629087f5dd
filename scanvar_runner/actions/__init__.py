"""The options of `action` that every task has: one module each, with a `perform(command)`."""
