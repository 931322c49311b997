"""What a plant is, and which values it may send."""
