"""The Controller: one transition in, one decision out."""
