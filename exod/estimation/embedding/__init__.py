"""Stage 1: Li et al.'s Π, P and α̃."""
