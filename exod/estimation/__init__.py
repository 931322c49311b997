"""The filter that estimates the hidden values, and the verdict on drift."""
