"""Compilation, random numbers, robust scales, the small network and saved state."""
