"""Named streams on a model: applying a request, and doing it again from the journal."""
