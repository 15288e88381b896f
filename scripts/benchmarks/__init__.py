"""What scripts/benchmark.py runs. docs/speed.md gives the method."""
