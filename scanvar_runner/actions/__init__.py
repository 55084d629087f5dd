"""The options of `action`: one module each, with a `perform(request)`."""
