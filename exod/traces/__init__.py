"""Users' tables as arrays."""

from exod.traces.roles import Layout
from exod.traces.trace import Trace, read_column, read_trace

__all__ = ["Layout", "Trace", "read_column", "read_trace"]
