"""The plant model that estimation and policies share."""
