"""Models in memory, and the threads that load and store them."""
