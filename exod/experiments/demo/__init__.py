"""`exod demo`: its runs, and the picture of each."""
