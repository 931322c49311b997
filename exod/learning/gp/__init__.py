"""Gaussian-process temporal differences (Engel, Mannor and Meir 2005): GPTD and GPSARSA."""
