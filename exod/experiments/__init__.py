"""The papers' experiments, and comparisons."""
