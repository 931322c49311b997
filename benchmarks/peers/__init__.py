"""What a user would otherwise assemble. Needs the `peers` extra."""
