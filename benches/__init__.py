"""The benchmarks. scripts/bench runs them, and `__main__` lists their sections."""
