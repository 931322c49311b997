"""The version of what exod stores. See `exod.storage.migrations` before changing it."""

FORMAT = 2
