"""Model-predictive control on the tracker's plant model."""
