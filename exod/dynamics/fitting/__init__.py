"""Fitting the plant model and its hidden values to a sample."""
