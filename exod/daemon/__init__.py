"""The daemon: sockets, the life cycle of models, and monitoring."""
