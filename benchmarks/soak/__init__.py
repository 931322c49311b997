"""Long trials of the daemon: python -m benchmarks.soak [PART...]"""
