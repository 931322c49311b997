"""The Q-network, and planning in a learned model."""
