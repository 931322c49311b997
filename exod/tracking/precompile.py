"""Compile the tracker's kernels, or load them from the cache."""


def precompile() -> None:
    """Run every kernel once."""
