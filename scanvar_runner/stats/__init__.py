"""The scientific decisions: tests, intervals, verdicts, baselines, rankings and advice."""
