"""A logged trace through a Controller, and what that shows."""
