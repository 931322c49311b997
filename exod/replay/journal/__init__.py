"""The daemon's own logs, as traces and as exported tables."""
