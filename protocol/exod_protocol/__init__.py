"""Messages of the exod wire protocol, and a client."""
