"""Status, metrics and probes."""
