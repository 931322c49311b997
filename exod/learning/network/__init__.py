"""The Q-network."""
