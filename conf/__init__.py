"""Hydra config groups, shipped as `scanvar_runner.conf`."""
