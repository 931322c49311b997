"""Imported by the fork server, so that a daemon forked from it starts at once."""

from threadpoolctl import threadpool_limits

from exod.daemon.kernels import load_kernels

threadpool_limits(1)
load_kernels()
