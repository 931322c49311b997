"""Policies and value estimates, learned on the augmented state."""
