"""One module per command. Each exports `command`, and imports heavy libraries inside it."""
