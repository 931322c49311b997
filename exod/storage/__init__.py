"""Models on disk: journals, checkpoints and model files."""
