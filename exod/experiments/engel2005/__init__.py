"""The experiments of Engel et al. 2005."""
