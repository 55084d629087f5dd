"""The benchmarks. `scripts/benchmark` runs those that stand beside a peer."""
