"""Clients of the daemon that speak for simulators which know nothing of exod."""
