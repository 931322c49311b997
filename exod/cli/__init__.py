"""The `exod` command. Wiring only."""
