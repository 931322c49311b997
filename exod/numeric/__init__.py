"""Compilation, random numbers, saved state and the arrays that kernels share."""
