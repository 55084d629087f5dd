"""The command line: Hydra config in, frozen dataclasses out."""
