"""Other people's files and benchmarks."""
