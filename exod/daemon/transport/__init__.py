"""Sockets, their addresses and their keys."""
